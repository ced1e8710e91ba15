// An `input` or `signal` of the wrong type threw only after the mint, which leaked the child process or the key.
import { Readable } from 'node:stream'
import { expect, test } from 'vitest'
import { createFactory } from '../src/index.ts'

// `ports` is empty, so a call that reached the settings read would fail with a different error.
const factory = createFactory({ dataRoot: '.', env: {}, ports: {} })
const argv = ['claude']

test.each([
  ['input', () => factory.run({ argv, input: Readable.from(['hi']) })],
  ['input', () => factory.oneShot({ argv, input: 'hi', stdio: 'inherit' })],
  ['signal', () => factory.run({ argv, signal: new AbortController() })],
  ['signal', () => factory.lease({ argv, signal: new AbortController() }, () => {})],
])('an invalid %s is a usage error before any I/O', (name, callFactory) =>
  expect(callFactory()).rejects.toMatchObject({ kind: 'usage', message: expect.stringContaining(name) }),
)
