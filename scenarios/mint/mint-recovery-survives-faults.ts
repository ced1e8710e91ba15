import { scenario } from '../../world/index.ts'
import { createMintModelClient, isMintLogOperation, MINT_LOG_PATH } from './_support.ts'

export default scenario({
  guarantee:
    'A second fault, during the restart or the repair that follows a failed sync, loses no acknowledged write.',
  adr: ['0141 Consequences'],
  sometimes: ['struck twice'],
  async run({ gateway, choose, reached }) {
    const mintClient = createMintModelClient(gateway)
    const { faults } = gateway.host
    await mintClient.mintBoundKey('att-1')
    await mintClient.revokeKey(await mintClient.mintUnboundKey())

    // In all three cases the record is readable from the page cache but is not durable.
    const firstFaultKind = choose.each('first', ['failed sync', 'failed sync, then kill', 'kill before sync'])
    const isMintLogSync = ({ call, path }: { call: string; path: string }) => call === 'sync' && path === MINT_LOG_PATH
    const syncFault = firstFaultKind === 'kill before sync' ? faults.crashAt(isMintLogSync) : faults.fail(isMintLogSync)
    await mintClient.mintBoundKey('att-2')
    syncFault.stop()
    if (firstFaultKind === 'failed sync, then kill') gateway.kill()

    const isCrash = choose.each('second', ['crash', 'error']) === 'crash'
    const fault = isCrash
      ? faults.crashAnywhere({ match: isMintLogOperation })
      : faults.failAnywhere({ match: isMintLogOperation })
    if (gateway.isUp) await mintClient.mintBoundKey('att-2')
    else {
      await gateway.start().catch((error: unknown) => {
        if (!fault.injectedAt) throw error
      })
    }
    fault.stop()
    if (fault.injectedAt) reached('struck twice')

    if (!gateway.isUp) await gateway.start()
    await mintClient.mintBoundKey('att-2')
    await mintClient.mintBoundKey('att-3')
    await mintClient.assertDurableState()
  },
})
