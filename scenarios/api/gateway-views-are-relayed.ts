import assert from 'node:assert/strict'
import { buildPinPolicy, REPO, scenario } from '../../world/index.ts'
import { CANARY_PATH, formatOutcome, OPERATOR_HEADERS } from './_support.ts'

const VIEWS = ['accounts', 'routes/active', 'routes/recent', 'spend', 'governed-repos', 'budgets', 'audit']

export default scenario({
  guarantee:
    "The factory serves the canary's shadow records and the gateway's views, and reports why a view is unavailable.",
  adr: ['0140 D9', '0141 D5'],
  seeds: 2,
  async run({ factory, gateway }) {
    const fetchView = async (path: string) => (await factory.api(`/api/gateway/${path}`)).json
    async function assertEveryView(state: string) {
      for (const view of VIEWS) {
        const { available, source_state, data, hint } = await fetchView(view)
        const isAvailable = state === 'available'
        assert.deepEqual(
          [source_state, available, data !== null, !hint],
          [state, isAvailable, isAvailable, isAvailable],
          view,
        )
      }
    }

    const countRouteChanges = async () => (await fetchView('canary/blast-radius')).counts.move
    assert.equal(await countRouteChanges(), 0)
    await factory.save(buildPinPolicy('main', 'glm-5.3'))
    assert((await countRouteChanges()) > 0)
    factory.configure({ gateway_accounts: ['anthropic'] })
    assert.equal(await countRouteChanges(), 0)
    factory.configure({ gateway_accounts: undefined })
    await factory.api(CANARY_PATH, { method: 'PUT', body: { repo: REPO }, headers: OPERATOR_HEADERS })
    await factory.spawn()
    const { route } = await factory.spawn()
    assert.equal(route.model, 'glm-5.3')

    await assertEveryView('available')
    const { routes } = (await fetchView('routes/recent?limit=1')).data
    assert.equal(routes.length, 1)
    assert.equal(
      (await fetchView(`shadow/decisions/${routes[0].route_decision_id}`)).payload.proposed.policy_id,
      'main',
    )
    assert.equal(
      formatOutcome(await factory.api(`/api/gateway/shadow/decisions/dec_${'0'.repeat(32)}`)),
      '404 decision-not-found',
    )
    assert.equal((await fetchView('shadow')).total, 2)

    await factory.start({ HYDRAFLOW_GATEWAY_CONTROL_TOKEN: 'not-the-token' })
    await assertEveryView('invalid')
    await gateway.stop()
    await assertEveryView('unreachable')
    const disarmed = await factory.api(CANARY_PATH, { method: 'PUT', body: { repo: null }, headers: OPERATOR_HEADERS })
    assert.deepEqual([disarmed.json.state, disarmed.json.gateway.source_state], ['disarmed', 'unreachable'])
    await factory.start({ HYDRAFLOW_GATEWAY_CONTROL_TOKEN: undefined })
    await assertEveryView('not-configured')
  },
})
