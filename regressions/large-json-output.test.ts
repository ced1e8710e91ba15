// `policy show --json` overflowed the stack at 5,000 policies, because every line was passed as an argument.
import { expect, onTestFinished, test, vi } from 'vitest'
import { printJson, printToStdout } from '../src/cli/output.ts'

const numbers = Array.from({ length: 300_000 }, (_, index) => index)

function captureStdout(action) {
  const writeSpy = vi.spyOn(process.stdout, 'write').mockReturnValue(true)
  onTestFinished(() => writeSpy.mockRestore())
  action()
  return writeSpy.mock.calls.map(([text]) => text).join('')
}

test('JSON of 300,000 lines is printed completely', () => {
  expect(captureStdout(() => printJson(numbers))).toBe(`${JSON.stringify(numbers, null, 2)}\n`)
})

test('a list of 300,000 lines is printed completely', () => {
  expect(captureStdout(() => printToStdout('first', numbers.map(String)))).toBe(`first\n${numbers.join('\n')}\n`)
})
