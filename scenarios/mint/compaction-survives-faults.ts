import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import {
  countCompactions,
  createMintModelClient,
  fillLogToCompactionThreshold,
  isMintLogOperation,
  SMALL_ATTEMPT_TABLE_ENV,
} from './_support.ts'

export default scenario({
  guarantee: 'A crash or disk error at any step of a compaction, with concurrent mints, loses no acknowledged write.',
  adr: ['0141 Consequences'],
  sometimes: ['struck the draft', 'compacted despite an error'],
  async run({ gateway, choose, reached, sleep }) {
    const mintClient = createMintModelClient(gateway)
    const { faults } = gateway.host
    await gateway.start(SMALL_ATTEMPT_TABLE_ENV)
    const keyToRevoke = await fillLogToCompactionThreshold(mintClient)
    assert.equal(countCompactions(gateway), 0)
    const isCrash = choose.each('fault', ['crash', 'error']) === 'crash'
    const fault = isCrash
      ? faults.crashAnywhere({ match: isMintLogOperation })
      : faults.failAnywhere({ match: isMintLogOperation })

    // The table is copied before the temporary file is synced, so `att-1` is written only to the old log.
    const tempFileSyncHold = faults.hold(({ call, path }) => call === 'sync' && path.endsWith('.tmp'))
    await mintClient.revokeKey(keyToRevoke)
    await Promise.race([tempFileSyncHold.arrived, sleep(5000)])
    await mintClient.mintBoundKey('att-1')
    tempFileSyncHold.release()
    await sleep(5000)
    await mintClient.mintBoundKey('att-2')
    fault.stop()

    if (fault.injectedAt?.includes('.tmp')) reached('struck the draft')
    if (!fault.injectedAt) assert.equal(countCompactions(gateway), 1)
    else if (!isCrash && countCompactions(gateway) > 0) reached('compacted despite an error')
    if (!gateway.isUp) await gateway.start()
    await mintClient.mintBoundKey('att-2')
    await mintClient.assertDurableState()
  },
})
