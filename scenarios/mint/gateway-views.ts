import assert from 'node:assert/strict'
import {
  buildMessageBody,
  buildMintRequest,
  buildUnboundMintRequest,
  readFixture,
  scenario,
} from '../../world/index.ts'
import { getMetricValue } from './_support.ts'

const SAMPLES = Object.fromEntries(
  ['accounts', 'routes-active', 'routes-recent', 'mint-v1', 'mint-v2-issued', 'mint-v2-409', 'revoke'].map((name) => [
    name,
    JSON.parse(readFixture(`vectors/samples/${name}.json`)),
  ]),
)

// Fields that depend on the clock, the entropy source or the provider.
const NONDETERMINISTIC_FIELD_PATTERN =
  /^(?:as_of|evidence_since|\w+_at|age_seconds|latency_ms|key_id|request_id|token|base_origin|cost_usd)$/

/** Asserts that `actual` has every field of `expected`, which is HydraFlow's response. `name` labels a failure. */
function assertContainsFields(actual: unknown, expected: unknown, name: string): void {
  if (typeof expected === 'object' && expected !== null) {
    for (const [key, value] of Object.entries(expected)) assertContainsFields(Object(actual)[key], value, key)
  } else if (expected !== null && NONDETERMINISTIC_FIELD_PATTERN.test(name))
    assert.equal(typeof actual, typeof expected, name)
  else assert.equal(actual, expected, name)
}

export default scenario({
  guarantee:
    "Control plane responses match HydraFlow's schemas, query limits are enforced, and no client text becomes a metric label.",
  seeds: 2,
  stores: ['file', 'postgres'],
  async run({ gateway, upstream, until }) {
    await gateway.start({ GATEWAY_ZAI_HARNESS_BASE_URL: '', GATEWAY_ZAI_HARNESS_API_KEY: '' })
    async function assertMatchesSample(name: string, path?: string, request = SAMPLES[name].request) {
      const [method, samplePath] = SAMPLES[name].call.split(' ')
      const { status, json } = await gateway.control(method, path ?? samplePath, request)
      assertContainsFields({ status, body: json }, { status: SAMPLES[name].status, body: SAMPLES[name].body }, name)
      return json
    }
    const fetchView = async (path: string) => gateway.control('GET', `/control/v2/${path}`)

    await assertMatchesSample('revoke', `/control/v1/keys/${(await assertMatchesSample('mint-v1')).key_id}`)
    const { token } = await assertMatchesSample('mint-v2-issued')
    await assertMatchesSample('mint-v2-409', undefined, buildMintRequest('att-1'))
    const slowRequest = gateway.open(token)
    slowRequest.outgoing.flushHeaders()
    await until(async () => (await gateway.getActiveRoutes()).in_flight_count === 1)
    await assertMatchesSample('routes-active')
    assert.equal(await getMetricValue(gateway, 'hfroute_requests_in_flight{lane="anthropic"}'), 1)
    slowRequest.outgoing.end(JSON.stringify(buildMessageBody()))
    await slowRequest.readResponse()
    await assertMatchesSample('routes-recent')
    await assertMatchesSample('accounts')
    assert.equal((await fetchView('spend?by=issue')).json.groups[0].key, 'acme-project-x#42')

    const markerKey = await gateway.unboundKey(buildUnboundMintRequest({ principal_id: 'marker', repo_slug: 'marker' }))
    await gateway.send(markerKey.token, { path: '/marker', body: buildMessageBody('marker') })
    await gateway.send(token, { body: buildMessageBody('marker') })
    assert.doesNotMatch((await gateway.control('GET', '/metrics')).text, /marker/)
    assert.equal(await getMetricValue(gateway, 'hfroute_refusals_total{code="model-not-bound"}'), 1)
    assert.equal(await getMetricValue(gateway, 'hfroute_mints_total{version="v1",outcome="selected"}'), 2)
    assert.equal(
      await getMetricValue(gateway, 'hfroute_cost_usd_total{lane="anthropic"}'),
      gateway.ledger()[0]?.cost_usd,
    )
    assert.equal(upstream.requests.length, 2)

    const { json: recent } = await fetchView('routes/recent?limit=1')
    assert.deepEqual([recent.retained, recent.truncated, recent.routes[0].status], [3, true, 'refused'])
    const { json: active } = await fetchView('routes/active?limit=1')
    assert.deepEqual([active.lease_count, active.leases.length, active.leases[0].key_id], [2, 1, markerKey.key_id])
    for (const path of [
      'routes/recent?limit=201',
      'routes/active?limit=0',
      'accounts?window_seconds=59',
      'spend?by=x',
    ]) {
      assert.equal((await fetchView(path)).status, 422, path)
    }
  },
})
