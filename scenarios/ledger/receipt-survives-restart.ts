import assert from 'node:assert/strict'
import { buildJsonResponse, MODEL, scenario } from '../../world/index.ts'
import { openPausedStream } from '../abort/_support.ts'
import { COST_USD } from '../proxy/_support.ts'

export default scenario({
  guarantee:
    "A receipt has all of a key's requests, errors and estimates after a restart, even if the clock stepped back.",
  seeds: 2,
  async run(world) {
    const { gateway, upstream, choose, sleep } = world
    const { key_id, token } = await gateway.boundKey()
    await gateway.send(token)
    for (const status of [429, 429, 529]) {
      upstream.answerNext(buildJsonResponse(status, { type: 'error', error: { type: 'api_error', message: 'no' } }))
      await gateway.send(token)
    }
    gateway.host.jumpClock(choose.each('clock step', [0, -3_600_000]))
    await gateway.send((await gateway.boundKey()).token)
    await sleep(200)

    const restartKind = choose.each('restart', ['none', 'stop', 'kill', 'power cut'])
    if (restartKind === 'kill') gateway.kill()
    if (restartKind === 'power cut') gateway.host.powerCut()
    if (restartKind !== 'none') await gateway.start()
    await gateway.send(token)
    const stream = await openPausedStream(world, token)

    const { receipt } = await gateway.revoke(key_id)
    assert.partialDeepStrictEqual(receipt, {
      requests: 5,
      in_flight_requests: 1,
      cost_usd: COST_USD * 2,
      total_cost_usd: COST_USD * 2,
      unpriced_requests: 0,
      models_served: [MODEL],
      accounts: ['legacy-anthropic'],
      upstream_errors: { 429: 2, 529: 1 },
    })
    await stream.isComplete

    gateway.host.jumpClock(-3_600_000)
    await gateway.start()
    assert.equal((await gateway.revoke(key_id)).receipt?.requests, 6, 'a revoked key lost its receipt')
  },
})
