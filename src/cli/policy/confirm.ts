import { createInterface } from 'node:readline'
import { Failure } from '../../protocol/failure.ts'

/** Shows `prompt` and resolves only on "y" or "yes". Throws on other input, at end of input, or without a TTY. */
export async function requireConfirmation(prompt: string, flags: { json?: boolean }): Promise<void> {
  if (flags.json || !process.stdin.isTTY || process.stdin.readableEnded)
    throw new Failure(
      'usage',
      'nothing was saved, since confirmation requires an interactive terminal',
      'add --yes, or --dry-run',
    )
  const terminal = createInterface({ input: process.stdin, output: process.stderr })
  const input = await new Promise<string>((resolve) => {
    terminal.on('close', () => resolve('')).question(`${prompt} [y/N] `, resolve)
  })
  terminal.close()
  if (!/^y(es)?$/i.test(input.trim())) throw new Failure('refused', 'nothing was saved', 'answer y to save')
}
