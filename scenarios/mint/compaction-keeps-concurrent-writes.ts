import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import {
  countCompactions,
  createMintModelClient,
  fillLogToCompactionThreshold,
  SMALL_ATTEMPT_TABLE_ENV,
} from './_support.ts'

export default scenario({
  guarantee: 'Every kind of write that arrives during any step of a compaction survives it.',
  adr: ['0141 Consequences'],
  seeds: 1,
  async run({ gateway, choose, sleep }) {
    const mintClient = createMintModelClient(gateway)
    await gateway.start(SMALL_ATTEMPT_TABLE_ENV)
    const keyToRevoke = await fillLogToCompactionThreshold(mintClient)
    const boundKey = await mintClient.mintBoundKey('att-1')
    const heldCall = choose.each('held step', ['create', 'sync', 'rename'])
    const hold = gateway.host.faults.hold(
      ({ call, path }) => call === heldCall && /mint\.jsonl/.test(path) && (call === 'rename' || path.endsWith('.tmp')),
    )
    await mintClient.revokeKey(keyToRevoke)
    await hold.arrived

    const writes = Promise.all([
      mintClient.revokeKey(boundKey),
      mintClient.mintBoundKey('att-2'),
      mintClient.mintUnboundKey(),
    ])
    await sleep(1000)
    hold.release()
    await writes
    await sleep(1000)

    assert.equal(countCompactions(gateway), 1)
    // The next commit makes the rename durable. Until then, a power cut would restore the old log.
    await mintClient.mintUnboundKey()
    await mintClient.assertDurableState()
  },
})
