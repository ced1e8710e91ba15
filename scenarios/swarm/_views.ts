import assert from 'node:assert/strict'
import type { LedgerRow } from '../../src/protocol/ledger.ts'
import { SPEND_DIMENSIONS, spendQuerySchema } from '../../src/protocol/spend.ts'
import type { SimGateway, World } from '../../world/index.ts'
import { summarizeRows, summarizeSpend } from '../ledger/_rows.ts'
import { assertTotals } from './_meter.ts'

const FILTER_BUILDERS: Record<string, (row: LedgerRow) => Record<string, string>> = {
  none: () => ({}),
  repo: (row) => ({ repo: row.repo_slug }),
  role: (row) => ({ role: row.principal.id }),
  account: (row) => ({ account: row.account_id }),
  issue: (row) => ({ issue: `${row.principal.issue_number ?? 1}` }),
  since: (row) => ({ since: row.timestamp }),
  until: (row) => ({ until: row.timestamp }),
}

async function checkSpend({ choose }: World, gateway: SimGateway, rows: LedgerRow[]): Promise<void> {
  const filterName = choose.oneOf('spend filter', Object.keys(FILTER_BUILDERS))
  const middleRow = rows[rows.length >> 1]
  const parameters = {
    by: choose.oneOf('spend by', SPEND_DIMENSIONS),
    split: choose.oneOf('spend split', SPEND_DIMENSIONS),
    ...(middleRow && FILTER_BUILDERS[filterName]?.(middleRow)),
  }
  const { json } = await gateway.control('GET', `/control/v2/spend?${new URLSearchParams(parameters)}`)
  assert.deepEqual(summarizeSpend(json), summarizeRows(rows, spendQuerySchema.parse(parameters)))
  if (filterName === 'none') assertTotals(json.total, rows, 'the spend report')
}

/** Counters start at 0 with each process, so they equal the ledger only if one process wrote all of it. */
async function checkMetrics(gateway: SimGateway, rows: LedgerRow[]): Promise<void> {
  const { text } = await gateway.control('GET', '/metrics')
  const sumSeries = (pattern: string) =>
    text.matchAll(new RegExp(`^hfroute_${pattern} (.+)$`, 'gm')).reduce((sum, [, value]) => sum + Number(value), 0)
  assert.equal(sumSeries('requests_in_flight.*'), 0)
  if (gateway.replicas.length > 1 || gateway.process?.id !== 1) return
  assert.deepEqual(
    [sumSeries('requests_total.*'), sumSeries('refusals_total.*'), sumSeries('tokens_total.*"output".*')],
    [
      rows.length,
      rows.filter(({ status }) => status === 'refused').length,
      rows.reduce((sum, row) => sum + row.output_tokens, 0),
    ],
  )
  const recentRoutes = (await gateway.control('GET', '/control/v2/routes/recent?limit=200')).json.routes
  const listIds = (items: Array<{ request_id: string }>) => items.map(({ request_id }) => request_id).sort()
  if (rows.length <= 200) assert.deepEqual(listIds(recentRoutes), listIds(rows))
}

/** Checks each replica's health, metrics and one spend report against the ledger. Call it once all faults have ended. */
export async function checkViews(world: World): Promise<void> {
  const { gateway, choose, sleep } = world
  // A request that its client abandoned may still be ending.
  await sleep(1000)
  for (const replica of gateway.replicas) {
    await checkSpend(world, replica, gateway.ledger())
    const { problems = [] } = (await replica.control('GET', '/healthz')).json
    assert.deepEqual(
      problems.filter((problem: string) => problem.endsWith('unavailable')),
      [],
    )
    if (choose.chance('scrapes metrics', 0.3)) await checkMetrics(replica, gateway.ledger())
  }
}
