import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { OPERATOR_TOKEN, scenario } from '../../world/index.ts'
import { COST_USD } from '../proxy/_support.ts'
import { RATE_LIMITED, startWithAccounts } from './_support.ts'

const RUNBOOK = readFileSync(new URL('../../docs/runbook.md', import.meta.url), 'utf8')
const ALERT_METRIC_NAMES = RUNBOOK.match(/^ +expr: .*/gm)?.flatMap((line) => line.match(/hfroute_\w+/g) ?? []) ?? []

export default scenario({
  guarantee:
    "The metrics show each account's requests, cost and failovers, each budget's spend, and all that the alert rules read.",
  seeds: 1,
  async run(world) {
    const { gateway, accounts } = world
    const { responses, traceRequest } = await startWithAccounts(world, [{ id: 'first' }, { id: 'second' }])
    const writeAsOperator = (path: string, body: object) => gateway.send(OPERATOR_TOKEN, { method: 'PUT', path, body })
    await writeAsOperator('/control/v3/budgets/per-role', { limit_usd: 50, per: 'principal' })
    responses.first = RATE_LIMITED

    assert.equal(await traceRequest(await accounts.mintKey({ fallback_on: ['rate_limited'] })), '200 first second')
    await writeAsOperator('/control/v3/accounts/first/state', { state: 'draining' })

    const lines = (await gateway.control('GET', '/metrics')).text.split('\n')
    const expectedLines = [
      'hfroute_failovers_total{account="first",cause="rate_limited"} 1',
      'hfroute_account_requests_total{account="second",status="completed"} 1',
      `hfroute_account_cost_usd_total{account="second",kind="exact"} ${COST_USD}`,
      'hfroute_account_enabled{account="first"} 0',
      'hfroute_account_enabled{account="second"} 1',
      'hfroute_budget_limit_usd{budget="per-role"} 50',
      `hfroute_budget_spent_usd{budget="per-role"} ${COST_USD}`,
    ]
    for (const line of expectedLines) assert(lines.includes(line), `the metrics lack ${line}`)
    assert(ALERT_METRIC_NAMES.length > 0, 'the runbook has no alert rules')
    for (const name of ALERT_METRIC_NAMES)
      assert(
        lines.some((line) => line.startsWith(`# TYPE ${name} `)),
        `an alert rule reads the unknown metric ${name}`,
      )
  },
})
