import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import { createMintModelClient } from '../mint/_support.ts'

export default scenario({
  guarantee:
    'A reset or kill before or after any statement of a mint or revoke never duplicates a lease, loses an acknowledged key or restores a revoked key.',
  adr: ['0141 D3', '0141 Consequences'],
  stores: ['postgres'],
  sometimes: ['crashed', 'failed'],
  seeds: 2,
  async run({ gateway, database, choose, reached }) {
    const mintClient = createMintModelClient(gateway)
    await gateway.start()
    const isCrash = choose.each('fault', ['crash', 'error']) === 'crash'
    const fault = isCrash ? database.faults.crashAnywhere() : database.faults.failAnywhere()

    const firstKey = await mintClient.mintBoundKey('att-1')
    await mintClient.revokeKey(firstKey)
    await mintClient.mintUnboundKey()
    fault.stop()
    if (fault.injectedAt) reached(isCrash ? 'crashed' : 'failed')

    if (!gateway.isUp) await gateway.start()
    await mintClient.mintBoundKey('att-1')
    assert(await mintClient.mintBoundKey('att-2'), 'the gateway did not recover')
    await mintClient.assertDurableState()
  },
})
