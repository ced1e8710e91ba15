import assert from 'node:assert/strict'
import { buildPinPolicy, scenario } from '../../world/index.ts'
import { formatOutcome, MINIMAL_MUTATION, OPERATOR_HEADERS, POLICIES_PATH } from './_support.ts'

const ROUTES = ['', '/effective', '/audit', '/preview', '/mutations']

export default scenario({
  guarantee:
    'The factory has four policy read routes and one write route; none calls the gateway, which has no policy route.',
  adr: ['0140 D1', '0140 NG'],
  proves: [
    'five-policy-routes',
    'workspace-never-calls-gateway',
    'gateway-has-no-policy-routes',
    'no-host-admin-writes',
  ],
  seeds: 1,
  async run({ factory, gateway }) {
    await gateway.start()
    let gatewayRequestCount = 0
    factory.host.context.on('request', ({ to }) => to === 'gateway' && gatewayRequestCount++)
    const servedRoutes: string[] = []
    for (const route of [...ROUTES, '/main'])
      for (const method of ['GET', 'POST', 'PUT', 'PATCH', 'DELETE']) {
        const body = method.startsWith('P') ? MINIMAL_MUTATION : undefined
        const actualOutcome = formatOutcome(
          await factory.api(POLICIES_PATH + route, { method, body, headers: OPERATOR_HEADERS }),
        )
        if (actualOutcome !== '404 not-found') servedRoutes.push(`${method} ${route} ${actualOutcome}`)
      }
    assert.deepEqual(servedRoutes, [
      'GET  200',
      'GET /effective 200',
      'GET /audit 200',
      'POST /preview 200',
      'POST /mutations 200',
    ])
    for (const view of ['accounts', 'routes/active', 'governed-repos'])
      for (const method of ['POST', 'PUT', 'DELETE'])
        assert.equal(
          formatOutcome(await factory.api(`/api/gateway/${view}`, { method, headers: OPERATOR_HEADERS })),
          '404 not-found',
        )
    assert.equal(gatewayRequestCount, 0)

    for (const path of ['/control/v2/policies', '/control/v2/decisions/dec_1', '/control/v2/explain', POLICIES_PATH])
      for (const method of ['GET', 'POST']) {
        const { status } = await gateway.control(method, path, '')
        assert([401, 404].includes(status), `expected status 401 or 404 for ${method} ${path}, got ${status}`)
      }

    gateway.kill()
    assert.equal(await factory.save(buildPinPolicy('main', 'glm-1')), 2)
  },
})
