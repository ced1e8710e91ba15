import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { buildPackage } from './build.ts'

export interface ProcessOptions {
  /** The entire environment, apart from `PATH` and a temporary `HOME`. No other variable is inherited. */
  env?: Record<string, string | undefined>
  cwd?: string
  input?: string
}

export interface ProcessResult {
  code: number | null
  signal: NodeJS.Signals | null
  stdout: string
  stderr: string
}

export interface RunningProcess {
  child: ChildProcessWithoutNullStreams
  finished: Promise<ProcessResult>
  /** Returns the stdout and stderr received so far. */
  getOutput(): string
  /** Resolves to the first match of `pattern` in the output. Rejects if the process exits without a match. */
  waitForOutput(pattern: RegExp): Promise<RegExpExecArray>
  stop(signal?: NodeJS.Signals): Promise<ProcessResult>
}

const runningProcesses = new Set<RunningProcess>()
const cleanupCallbacks: Array<() => void> = []
process.on('exit', releaseResources)

/** Kills every process and removes every directory that this module created. Call it in `afterAll`. */
export function releaseResources(): void {
  for (const { child } of runningProcesses) child.kill('SIGKILL')
  for (const callback of cleanupCallbacks.splice(0)) callback()
}

export function createTempDirectory(): string {
  const directory = mkdtempSync(join(tmpdir(), 'hfroute-test-'))
  cleanupCallbacks.push(() => rmSync(directory, { recursive: true, force: true, maxRetries: 3 }))
  return directory
}

/**
 * Returns the path of the built CLI's entry file. If `HFROUTE_BUILD` is unset, as in a benchmark, builds the package
 * first.
 */
export function getHfroutePath(): string {
  if (!process.env.HFROUTE_BUILD) {
    const { root, remove } = buildPackage()
    process.on('exit', remove)
    process.env.HFROUTE_BUILD = root
  }
  return join(process.env.HFROUTE_BUILD, 'dist/cli/main.js')
}

export function startProgram(
  [program = '', ...args]: string[],
  { env, cwd, input }: ProcessOptions = {},
): RunningProcess {
  const child = spawn(program, args, { cwd, env: { PATH: process.env.PATH, HOME: createTempDirectory(), ...env } })
  const captured = { stdout: '', stderr: '' }
  for (const name of ['stdout', 'stderr'] as const) {
    child[name].setEncoding('utf8').on('data', (text) => {
      captured[name] += text
      child.emit('output')
    })
  }
  child.stdin.on('error', () => {}).end(input)
  const finished = once(child, 'close').then(([code, signal]) => {
    runningProcesses.delete(started)
    return { code, signal, ...captured }
  })
  const started: RunningProcess = {
    child,
    finished,
    getOutput: () => captured.stdout + captured.stderr,
    async waitForOutput(pattern) {
      for (;;) {
        const match = pattern.exec(started.getOutput())
        if (match) return match
        if (!runningProcesses.has(started))
          throw new Error(`the process exited before its output matched ${pattern}:\n${started.getOutput()}`)
        await Promise.race([once(child, 'output'), finished])
      }
    },
    stop(signal = 'SIGTERM') {
      child.kill(signal)
      return finished
    },
  }
  runningProcesses.add(started)
  return started
}

export const startHfroute = (args: string[], options?: ProcessOptions): RunningProcess =>
  startProgram([process.execPath, getHfroutePath(), ...args], options)

/** Runs `hfroute` with `args` and waits for it to exit. */
export const runHfroute = (args: string[], options?: ProcessOptions): Promise<ProcessResult> =>
  startHfroute(args, options).finished

/** Starts `command` and waits until it prints its URL. `options` must configure port 0. */
export async function startServer(
  command: 'gateway' | 'factory',
  options: ProcessOptions,
): Promise<RunningProcess & { url: string }> {
  const started = startHfroute([command], options)
  const [url] = await started.waitForOutput(/http:\/\/(?:[\d.]+|\[::1?\]):\d+/)
  return { ...started, url }
}
