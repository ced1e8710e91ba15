import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { accessSync, constants, statSync } from 'node:fs'
import { delimiter, resolve } from 'node:path'
import { isatty } from 'node:tty'
import type { ExitStatus, Launcher } from '../ports.ts'
import { createProcessTree, isInForeground } from './process-tree.ts'

const DEFAULT_PATH = '/usr/bin:/bin'
const KEYBOARD_SIGNALS: readonly NodeJS.Signals[] = ['SIGINT', 'SIGQUIT']

export const nodeLauncher: Launcher = {
  async launch({ argv, env, cwd, stdio }) {
    // Resolve the program first: under `prlimit`, a missing program would look like a child that exited with 127.
    findProgram(argv[0] ?? '', env.PATH, cwd)
    // On a terminal the child stays in this process group, so that it can read input and Ctrl-Z suspends both
    // processes.
    const sharesTerminal = stdio === 'inherit' && [0, 1, 2].some((descriptor) => isatty(descriptor))
    const processTree = createProcessTree(tryOperation(() => findProgram('prlimit', DEFAULT_PATH)))
    try {
      const [program = '', ...args] = processTree.buildTaggedArgv(argv)
      const child = spawn(program, args, { env, cwd, stdio, detached: !sharesTerminal })
      const exit = new Promise<ExitStatus>((done) =>
        child.once('exit', (code, signal) => done({ code, signal } as ExitStatus)),
      )
      if (child.pid && !sharesTerminal) processTree.setProcessGroup(child.pid)
      await once(child, 'spawn')
      // A failure to deliver a signal, for example to another user's process, is emitted as an `error` event.
      child.on('error', () => {})
      const { stdin, stdout, stderr } = child
      return {
        pipes: stdin && stdout && stderr ? { stdin, stdout, stderr } : null,
        exited: exit.finally(processTree.terminate),
        signal(name) {
          if (child.exitCode !== null || child.signalCode !== null) return
          // The terminal already sent this signal to the process group, and many programs exit immediately on a second
          // one.
          if (sharesTerminal && KEYBOARD_SIGNALS.includes(name) && isInForeground()) return
          // Signal the group, as a terminal would: a shell that waits for a command handles SIGINT only after that
          // command exits.
          if (!sharesTerminal && KEYBOARD_SIGNALS.includes(name)) processTree.signalGroup(name)
          else child.kill(name)
        },
      }
    } catch (error) {
      await processTree.terminate()
      throw error
    }
  },
}

/** Resolves `name` against `searchPath` as `execvp` does, and throws the same error codes. */
function findProgram(name: string, searchPath = DEFAULT_PATH, cwd = '.'): string {
  let code = 'ENOENT'
  for (const directory of name.includes('/') ? [''] : searchPath.split(delimiter)) {
    const path = resolve(cwd, directory, name)
    const stats = tryOperation(() => statSync(path))
    if (!stats) continue
    if (stats.isFile() && tryOperation(() => accessSync(path, constants.X_OK)) !== null) return path
    code = 'EACCES'
  }
  throw Object.assign(new Error(`cannot start the program: ${code}`), { code })
}

function tryOperation<Value>(operation: () => Value): Value | null {
  try {
    return operation()
  } catch {
    return null
  }
}
