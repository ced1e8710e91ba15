import { spawn } from 'node:child_process'
import { randomInt } from 'node:crypto'
import { readdirSync, readFileSync } from 'node:fs'
import { sleep } from '../io/time.ts'
import { nodeClock } from './clock.ts'

const TERM_GRACE_MS = 2000
const KILL_TIMEOUT_MS = 1000
const POLL_INTERVAL_MS = 20
// Well below 32,768, the smallest common `pid_max`.
const MAX_FORKS_WITHOUT_PID_WRAP = 8000

// Blocks on a pipe from this process, which closes on any exit. $1 is the tag pattern; the first input line is the
// process group id.
const WATCHDOG_SCRIPT = `read -r group; read -r _
[ -z "$group" ] || kill -s KILL -- "-$group"
for pass in 1 2 3; do
  for file in $(grep -ls "$1" /proc/[0-9]*/limits); do pid=\${file#/proc/}; kill -s KILL "\${pid%/limits}"; done
done`

/** A child process and all its descendants. */
export interface ProcessTree {
  /** Returns the command line that starts `argv` with the tag applied. */
  buildTaggedArgv(argv: readonly string[]): readonly string[]
  setProcessGroup(groupId: number): void
  signalGroup(signal: NodeJS.Signals): void
  /** Sends SIGTERM to the remaining processes, then SIGKILL after `TERM_GRACE_MS`. */
  terminate(): Promise<void>
}

/**
 * A process group is not enough: an agent's shell tool starts each command in a new session. On Linux the child is
 * therefore tagged with a random RLIMIT_LOCKS value, which the kernel no longer enforces. Every descendant inherits it
 * through `setsid`, `nohup` and `env -i`, and the child's environment is unchanged.
 */
export function createProcessTree(prlimitPath: string | null): ProcessTree {
  const tag = randomInt(2 ** 40, 2 ** 47)
  const tagPattern = `^Max file locks  *${tag} `
  const prlimit = /^Max file locks +\S+ +unlimited/m.test(readProcFile('self/limits')) ? prlimitPath : null
  let processGroupId: number | undefined

  const forksBefore = readForkCount()
  const watchdog = spawn('/bin/sh', ['-c', WATCHDOG_SCRIPT, 'hfroute-watchdog', tagPattern], {
    env: { PATH: '/usr/bin:/bin' },
    cwd: '/',
    stdio: ['pipe', 'ignore', 'ignore'],
    detached: true,
  })
  watchdog.on('error', () => {}).stdin?.on('error', () => {})

  const tagRegExp = new RegExp(tagPattern, 'm')
  const listPids = (): number[] => {
    if (!prlimit) return processGroupId && sendSignal(-processGroupId, 0) ? [-processGroupId] : []
    const lowestPid = getLowestPidSince(watchdog.pid ?? 1, forksBefore)
    return readdirSync('/proc')
      .map(Number)
      .filter(
        (pid) => pid >= lowestPid && tagRegExp.test(readProcFile(`${pid}/limits`)) && readStatFields(pid)[0] !== 'Z',
      )
  }

  async function signalAndWait(signal: NodeJS.Signals, timeoutMs: number): Promise<boolean> {
    const signalledPids = new Set<number>()
    for (
      const deadlineMs = nodeClock.monotonicMs() + timeoutMs;
      nodeClock.monotonicMs() < deadlineMs;
      await sleep(nodeClock, POLL_INTERVAL_MS)
    ) {
      const remainingPids = listPids().filter((pid) => sendSignal(pid, signalledPids.has(pid) ? 0 : signal))
      if (remainingPids.length === 0) return false
      for (const pid of remainingPids) signalledPids.add(pid)
    }
    return true
  }

  return {
    buildTaggedArgv: (argv) => (prlimit ? [prlimit, `--locks=${tag}:`, '--', ...argv] : argv),
    setProcessGroup(groupId) {
      processGroupId = groupId
      watchdog.stdin?.write(`${groupId}\n`)
    },
    signalGroup: (signal) => void (processGroupId && sendSignal(-processGroupId, signal)),
    async terminate() {
      if (await signalAndWait('SIGTERM', TERM_GRACE_MS)) await signalAndWait('SIGKILL', KILL_TIMEOUT_MS)
      // A member of the group may have lost its tag, because `su` and similar programs reset resource limits.
      if (processGroupId) sendSignal(-processGroupId, 'SIGKILL')
      watchdog.kill('SIGKILL')
    },
  }
}

const readForkCount = (): number => Number(/^processes (\d+)/m.exec(readProcFile('stat'))?.[1])

/** Process ids increase until they wrap around, so after few forks the ids below `pid` can be skipped. */
function getLowestPidSince(pid: number, forksBefore: number): number {
  const forks = readForkCount() - forksBefore
  const newestPid = Number(readProcFile('loadavg').split(' ').at(-1))
  return forks > 0 && forks < MAX_FORKS_WITHOUT_PID_WRAP && newestPid >= pid ? pid : 1
}

/** Returns true if this process group is the terminal's foreground group, or if that cannot be determined. */
export function isInForeground(): boolean {
  const [, , processGroupId, , , foregroundGroup] = readStatFields('self')
  return processGroupId === foregroundGroup
}

/** Returns the fields of `/proc/<pid>/stat` after the command name, which may contain any character. */
function readStatFields(pid: number | 'self'): string[] {
  const line = readProcFile(`${pid}/stat`)
  return line.slice(line.lastIndexOf(')') + 2).split(' ')
}

/** Returns an empty string if the process has exited or the system has no `/proc`. */
function readProcFile(path: string): string {
  try {
    return readFileSync(`/proc/${path}`, 'utf8')
  } catch {
    return ''
  }
}

/** Returns false if `pid` does not exist or this process lacks permission to signal it. */
function sendSignal(pid: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(pid, signal)
  } catch {
    return false
  }
}
