import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import { abortKey, listAuditedAborts, OPERATOR_ENV, openPausedStream, sendAbort } from './_support.ts'

export default scenario({
  guarantee:
    'An abort stops the stream even if the disk fails or the gateway crashes, and a retry completes and audits it.',
  seeds: 1,
  async run(world) {
    const { gateway, choose, sleep } = world
    await gateway.start(OPERATOR_ENV)
    const { key_id, token } = await gateway.boundKey()
    const stream = await openPausedStream(world, token)
    const { faults } = gateway.host
    const isLogOperation = ({ path }: { path: string }) => /(?:operator|mint)\.jsonl$/.test(path)
    const injectors = {
      full: () => faults.fill(),
      error: () => faults.failAnywhere({ match: isLogOperation, kinds: ['EIO'] }),
      crash: () => faults.crashAnywhere({ match: isLogOperation, kinds: ['power-cut'] }),
    }
    const fault = injectors[choose.each('fault', ['full', 'error', 'crash'] as const)]()

    const response = await sendAbort(gateway, key_id).catch(() => null)

    assert.equal(await stream.isComplete, false)
    fault.stop()
    if (!gateway.isUp) await gateway.start()
    await sleep(2000)
    if (response?.status !== 200) await abortKey(gateway, key_id)
    gateway.host.powerCut()
    await gateway.start()
    assert.equal((await gateway.send(token)).status, 401)
    assert((await listAuditedAborts(gateway)).includes(`abort ${key_id} by dana`), 'the abort is not audited')
  },
})
