import assert from 'node:assert/strict'
import { buildMintRequest, scenario } from '../../world/index.ts'
import { getMetricValue } from './_support.ts'

const MINUTE_MS = 60_000
/** Longer than the gateway's reap interval of 10 minutes. */
const MAX_TTL_MS = 15 * MINUTE_MS

export default scenario({
  guarantee:
    'A key expires after its TTL, and its mint attempt after the maximum key TTL; both are then evicted automatically.',
  adr: ['0141 D3'],
  proves: ['attempts-expire-with-max-ttl'],
  seeds: 1,
  stores: ['file', 'postgres'],
  async run({ gateway, choose, sleep, weather }) {
    const shouldRestart = choose.each('restart', [false, true])
    weather('calm')
    await gateway.start({ GATEWAY_MAX_KEY_TTL_SECONDS: `${MAX_TTL_MS / 1000}` })
    const request = buildMintRequest('att-1', { ttl_seconds: 840 })
    const firstKey = await gateway.boundKey(request)
    await gateway.boundKey({ ttl_seconds: 840 })

    await sleep(14 * MINUTE_MS - 1000)
    assert.equal((await gateway.send(firstKey.token)).status, 200)
    await sleep(1000)
    assert.equal((await gateway.send(firstKey.token)).status, 401)

    await sleep(MINUTE_MS - 2000)
    if (shouldRestart) await gateway.start()
    assert.equal((await gateway.mint(request)).credential_state, 'withheld-replay')
    assert.equal(await getMetricValue(gateway, 'hfroute_tracked_attempts'), 2)
    await sleep(2000)
    const secondKey = await gateway.boundKey(request)

    await sleep(11 * MINUTE_MS)
    assert.equal(await getMetricValue(gateway, 'hfroute_tracked_attempts'), 1)
    gateway.host.jumpClock(-MAX_TTL_MS)
    await gateway.start()
    assert.equal((await gateway.send(firstKey.token)).status, 401, 'one mint_attempt_id has two valid keys')
    assert.equal((await gateway.send(secondKey.token)).status, 200)
  },
})
