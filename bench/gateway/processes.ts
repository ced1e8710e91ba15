import { type ChildProcess, execSync, fork, spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'

export type ProviderMode = 'json' | 'burst' | 'paced' | 'slow'

export async function stopProcess(child: ChildProcess): Promise<void> {
  if (child.exitCode === null && child.signalCode === null && child.kill()) await once(child, 'exit')
}

function killOnExit(child: ChildProcess): ChildProcess {
  const killChild = () => child.kill('SIGKILL')
  process.once('exit', killChild)
  return child.once('exit', () => process.off('exit', killChild))
}

export async function startProvider(mode: ProviderMode) {
  const child = killOnExit(fork(new URL('provider.ts', import.meta.url), [mode]))
  const [port] = await once(child, 'message')
  return { child, port: port as number, url: `http://127.0.0.1:${port}` }
}

/**
 * Checks the file descriptors of `pid`, because another process may have bound `port` since `findFreePort` returned it.
 */
function isListening({ pid }: ChildProcess, port: number): boolean {
  const descriptors = execSync(`ls -l /proc/${pid}/fd || true`, { encoding: 'utf8', stdio: 'pipe' })
  const portInHex = `:${port.toString(16).toUpperCase().padStart(4, '0')}`
  return ['tcp', 'tcp6']
    .flatMap((table) =>
      existsSync(`/proc/net/${table}`) ? readFileSync(`/proc/net/${table}`, 'utf8').split('\n') : [],
    )
    .map((line) => line.trim().split(/\s+/))
    .some((fields) => fields[1]?.endsWith(portInHex) && fields[3] === '0A' && descriptors.includes(`[${fields[9]}]`))
}

/** Starts a server with `env` as its entire environment, and waits until it listens on `port`. */
export async function startServer(port: number, [program = '', ...args]: string[], env = {}): Promise<ChildProcess> {
  const child = killOnExit(spawn(program, args, { env, stdio: ['ignore', 'ignore', 'pipe'] }))
  let stderrTail = ''
  child.stderr?.on('data', (text) => {
    stderrTail = `${stderrTail}${text}`.slice(-2000)
  })
  child.on(
    'close',
    (code, signal) => child.killed || console.error(`${program} exited (${code ?? signal}): ${stderrTail}`),
  )
  for (let attempt = 0; attempt < 300 && child.exitCode === null; attempt++) {
    await sleep(100)
    if (isListening(child, port)) return child
  }
  throw new Error(`${program} did not listen on port ${port}`)
}

/**
 * Returns the user and system CPU time of thread `task` (default: the main thread), from the scheduler's `schedstat`.
 */
export const readThreadCpuMicros = ({ pid }: ChildProcess, task = String(pid)): number =>
  Number.parseInt(readFileSync(`/proc/${pid}/task/${task}/schedstat`, 'utf8'), 10) / 1000

export const readCpuMicros = (child: ChildProcess): number =>
  readdirSync(`/proc/${child.pid}/task`).reduce((sum, task) => sum + readThreadCpuMicros(child, task), 0)

/** `field` is `VmHWM` for peak resident memory, or `VmRSS` for current resident memory. */
export const readMemoryMb = ({ pid }: ChildProcess, field: 'VmHWM' | 'VmRSS'): number =>
  (Number(new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) * 1024) / 1e6
