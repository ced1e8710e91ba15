import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'

const HOUR_MS = 3_600_000

export default scenario({
  guarantee: 'A key that has expired stays expired when the clock steps back, and the step ends no other key.',
  stores: ['file', 'postgres'],
  seeds: 1,
  async run({ gateway, store, choose, sleep }) {
    const expiringKeys = [await gateway.boundKey({ ttl_seconds: 60 }), await gateway.unboundKey({ ttl_seconds: 60 })]
    const liveKey = await gateway.boundKey()
    const getStatuses = (keys: Array<{ token: string }>) =>
      Array.fromAsync(keys, async ({ token }) => (await gateway.send(token)).status)
    await sleep(61_000)
    const isUsedAfterExpiry = choose.each('used after expiry', [false, true])
    if (isUsedAfterExpiry) assert.deepEqual(await getStatuses(expiringKeys), [401, 401])

    // A step during a downtime is undetectable, so the expiry must have been stored before: by a lookup, or by the file
    // store at shutdown.
    const downtimes = isUsedAfterExpiry ? ['none', 'stop', 'crash'] : store === 'file' ? ['none', 'stop'] : ['none']
    const downtime = choose.each('downtime', downtimes)
    await sleep(1000)
    if (downtime === 'stop') await gateway.stop()
    if (downtime === 'crash') gateway.kill()
    gateway.host.jumpClock(-HOUR_MS)
    if (downtime !== 'none') await gateway.start()
    const newKey = await gateway.boundKey({ ttl_seconds: 60 })

    const keys = [...expiringKeys, liveKey, newKey]
    assert.deepEqual(await getStatuses(keys), [401, 401, 200, 200])
    gateway.kill()
    await gateway.start()
    assert.deepEqual(await getStatuses(keys), [401, 401, 200, 200])
  },
})
