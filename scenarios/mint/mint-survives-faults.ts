import assert from 'node:assert/strict'
import { catchCrash, scenario } from '../../world/index.ts'
import { createMintModelClient, isMintLogOperation } from './_support.ts'

export default scenario({
  guarantee:
    'A crash or error at any disk operation of a mint or revoke never duplicates a lease, loses an acknowledged key or restores a revoked key.',
  adr: ['0141 D3', '0141 Consequences'],
  proves: ['restart-remembers-attempts'],
  sometimes: ['crashed', 'failed'],
  async run({ gateway, choose, reached }) {
    const mintClient = createMintModelClient(gateway)
    const { faults } = gateway.host
    await gateway.start()
    const isCrash = choose.each('fault', ['crash', 'error']) === 'crash'
    const fault = isCrash
      ? faults.crashAnywhere({ match: isMintLogOperation })
      : faults.failAnywhere({ match: isMintLogOperation })

    const [firstKey, duplicateKey] = await Promise.all([
      mintClient.mintBoundKey('att-1'),
      mintClient.mintBoundKey('att-1'),
    ])
    await mintClient.mintUnboundKey()
    await mintClient.revokeKey(firstKey ?? duplicateKey)
    fault.stop()
    if (fault.injectedAt) reached(isCrash ? 'crashed' : 'failed')

    if (!gateway.isUp) await catchCrash(gateway.start())
    await mintClient.mintBoundKey('att-1')
    assert(await mintClient.mintBoundKey('att-2'), 'the gateway did not recover')
    await mintClient.assertDurableState()
  },
})
