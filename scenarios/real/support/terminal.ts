import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { createTempDirectory, getHfroutePath, type ProcessOptions } from './hfroute.ts'

/** Runs `hfroute` on a pseudo-terminal, which util-linux's `script` provides. */
export function startInTerminal(args: string[], { env, cwd }: ProcessOptions) {
  const command = [process.execPath, getHfroutePath(), ...args].map((arg) => `'${arg.replaceAll("'", "'\\''")}'`)
  const child = spawn('script', ['--quiet', '--return', '--command', command.join(' '), '/dev/null'], {
    cwd,
    env: { PATH: process.env.PATH, HOME: createTempDirectory(), ...env },
    timeout: 60_000,
  })
  const closed = once(child, 'close')
  let output = ''
  child.stdout.setEncoding('utf8').on('data', (text) => {
    output += text
  })
  return {
    async waitForText(text: string) {
      while (!output.includes(text)) {
        if (child.stdout.closed) throw new Error(`the process exited before its output contained ${text}:\n${output}`)
        await Promise.race([once(child.stdout, 'data'), closed])
      }
    },
    /** Writes `keys` to the terminal and waits for the process to exit. */
    async sendKeysAndWait(keys: string) {
      child.stdin.write(keys)
      const [code] = await closed
      return { code, output }
    },
  }
}
