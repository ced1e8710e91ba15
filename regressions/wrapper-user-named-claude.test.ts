// A wrapper's user or directory named "claude" was treated as the CLI, so the model was not detected and `--model` was
// passed to the wrapper.
import { expect, test } from 'vitest'
import { genericHarness } from '../src/factory/harnesses/generic.ts'

test.each([
  ['sudo --user claude -- claude --model old -p hi', 'sudo --user claude -- claude --model new -p hi'],
  ['bwrap --chdir /home/claude -- claude --model old -- hi', 'bwrap --chdir /home/claude -- claude --model new -- hi'],
  ['claude --model old -p -- claude', 'claude --model new -p -- claude'],
])('%s', (commandLine, expected) => {
  expect(genericHarness.getRequestedModel(commandLine.split(' '))).toBe('old')
  expect(genericHarness.setRequestedModel(commandLine.split(' '), 'new').join(' ')).toBe(expected)
})
