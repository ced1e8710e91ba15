// A valid scenario failed with "escaped the fake clock", because the TypeScript loader was still cleaning its cache.
import { stat } from 'node:fs/promises'
import { expect, test } from 'vitest'
import { check } from '../world/index.ts'

const buildMintScenario = (beforeMint) => ({
  name: 'mint',
  guarantee: 'A key is minted.',
  async run({ gateway, sleep }) {
    await sleep(10)
    beforeMint()
    await gateway.boundKey()
  },
})

async function runWithBackgroundIo(action) {
  let isDone = false
  const backgroundIo = (async () => {
    while (!isDone) await stat('.')
  })()
  try {
    return await action()
  } finally {
    isDone = true
    await backgroundIo
  }
}

test('real I/O started outside a run does not fail the run', async () => {
  const result = await runWithBackgroundIo(() => check(buildMintScenario(() => {})))
  expect(result.ok).toBe(true)
})

test('real I/O started by a run fails the run', async () => {
  const realIoScenario = buildMintScenario(() => void stat('.'))
  await expect(runWithBackgroundIo(() => check(realIoScenario))).rejects.toThrow('stat does real I/O')
})
