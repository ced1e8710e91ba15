import { Failure, type FailureKind } from '../protocol/failure.ts'
import { redactText } from '../protocol/secrets.ts'
import { escapeControlCharacters } from '../protocol/text.ts'

export const EXIT_REFUSED = 1
export const EXIT_USAGE = 2
export const EXIT_SIMULATOR = 3

const EXIT_CODES: Record<FailureKind, number> = { refused: EXIT_REFUSED, usage: EXIT_USAGE, simulator: EXIT_SIMULATOR }

/** Lines and arrays of lines. Pass an array as one argument: spreading a long one overflows the stack. */
export type Lines = Array<string | readonly string[]>

const formatLines = (lines: Lines): string =>
  lines
    .flat()
    .map((line) => `${escapeControlCharacters(line)}\n`)
    .join('')

/** Writes `lines` to stdout, escaping control characters, including newlines. */
export const printToStdout = (...lines: Lines): void => void process.stdout.write(formatLines(lines))

/** Like `printToStdout`, but for progress, warnings and errors. */
export const printToStderr = (...lines: Lines): void => void process.stderr.write(formatLines(lines))

export const printJson = (value: unknown): void => printToStdout(JSON.stringify(value, null, 2).split('\n'))

/** Formats `rows` as aligned lines without trailing spaces. `isRightAligned` selects the numeric columns by index. */
export function formatTable(
  rows: ReadonlyArray<ReadonlyArray<string | number>>,
  isRightAligned: (columnIndex: number) => boolean = () => false,
): string[] {
  const cells = rows.map((row) => row.map((cell) => escapeControlCharacters(String(cell))))
  const widths: number[] = []
  for (const row of cells)
    for (const [index, cell] of row.entries()) widths[index] = Math.max(widths[index] ?? 0, cell.length)
  return cells.map((row) =>
    row
      .map((cell, index) => cell[isRightAligned(index) ? 'padStart' : 'padEnd'](widths[index] ?? 0))
      .join('  ')
      .trimEnd(),
  )
}

/** Prints the message and hint of `error` to stderr, and returns the exit code. */
export function reportError(error: unknown): number {
  if (error instanceof Failure) {
    printToStderr(`error: ${error.message}`, `hint: ${error.hint}`)
    return EXIT_CODES[error.kind]
  }
  const { message = String(error), syscall } = error as NodeJS.ErrnoException
  const hint = syscall ? 'check the path, its permissions and free space' : 'this is a bug in hfroute; please report it'
  printToStderr(`error: ${redactText(message)}`, `hint: ${hint}`)
  return EXIT_REFUSED
}
