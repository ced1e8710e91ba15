import assert from 'node:assert/strict'
import { buildMintRequest, scenario } from '../../world/index.ts'
import {
  assertGatewayError,
  buildStreamResponse,
  COST_USD,
  hasLastEvent,
  mintBoundOrUnboundKey,
  SSE_EVENTS,
  STREAMING_REQUEST,
} from '../proxy/_support.ts'

export default scenario({
  guarantee:
    'While the ledger is unwritable, nothing is forwarded or minted; the gateway recovers automatically and loses no row.',
  seeds: 3,
  async run(world) {
    const { gateway, upstream, choose, sleep } = world
    const { token } = await mintBoundOrUnboundKey(world)
    upstream.answerNext(buildStreamResponse([...SSE_EVENTS.slice(0, 3), 2000, ...SSE_EVENTS.slice(3)]))
    const diskFullFault = gateway.host.faults.fill(({ path }) => path.endsWith('requests.jsonl'))

    const interruptedResponse = await gateway.send(token, STREAMING_REQUEST)

    assert(
      !interruptedResponse.complete && !hasLastEvent(interruptedResponse.text),
      'a response must not complete without a ledger row',
    )
    await sleep(choose.oneOf('outage', [0, 10_000]))
    assertGatewayError(await gateway.send(token), 503, 'ledger-unavailable', 'retry')
    assert.equal((await gateway.control('POST', '/control/v2/keys', buildMintRequest('att-1'))).status, 503)
    assert.equal((await gateway.control('GET', '/healthz')).json.status, 'degraded')
    assert.equal(upstream.requests.length, 1)

    diskFullFault.stop()
    if (choose.each('then', ['it waits', 'it is stopped']) === 'it waits') await sleep(2000)
    else await gateway.start()
    assert.equal((await gateway.control('GET', '/healthz')).json.status, 'ok')
    assert.equal((await gateway.send(token)).status, 200)
    assert.deepEqual(
      gateway.ledger().map((row) => row.refusal_reason ?? row.cost_usd),
      [COST_USD, 'ledger-unavailable', COST_USD],
    )
  },
})
