// After a child was cancelled or timed out, its output was buffered without limit until it exited.
import { PassThrough } from 'node:stream'
import { expect, test } from 'vitest'
import { superviseChild } from '../src/factory/spawn/supervise.ts'
import { nodeClock } from '../src/node/clock.ts'

test('the output limit applies to a child that ignores SIGTERM', async () => {
  const pipes = { stdin: new PassThrough(), stdout: new PassThrough(), stderr: new PassThrough().end() }
  const chunk = 'x'.repeat(1024 * 1024)
  for (let count = 0; count < 70; count++) pipes.stdout.write(chunk)
  const exited = new Promise((resolve) => pipes.stdout.end(() => resolve({ code: 0, signal: null })))

  const result = await superviseChild(nodeClock, { pipes, exited, signal: () => true }, { signal: AbortSignal.abort() })

  const { length } = (await result.collectOutput()).stdout
  expect(result.terminationReason).toBe('cancelled')
  expect(length).toBeGreaterThan(0)
  expect(length).toBeLessThanOrEqual(64 * chunk.length)
})
