import { appendFileSync } from 'node:fs'
import { join } from 'node:path'
import { buildLedgerRow, formatLedger } from '../scenarios/ledger/_rows.ts'
import { startConsoleFixture } from '../scenarios/real/support/console-fixture.ts'
import { createGatewayClient, runConcurrently } from '../scenarios/real/support/fleet.ts'
import { createTempDirectory } from '../scenarios/real/support/hfroute.ts'
import { ROLES } from '../src/protocol/worker.ts'
import { buildMintRequest } from '../world/actors/requests.ts'
import { OPERATOR_TOKEN } from '../world/actors/secrets.ts'

const REPOSITORY_COUNT = 200
const LEASE_COUNT = 1000
const ROWS_PER_BATCH = 2000
const LEDGER_SPAN_MS = 100 * 86_400_000

const BUDGETS = {
  'all-monthly': { limit_usd: 30_000 },
  'each-repo': { limit_usd: 600, per: 'repo' },
  'each-issue': { limit_usd: 50, period: 'week', per: 'issue' },
}

/** Starts a gateway and a factory with 200 repositories, 1,000 leases, three budgets and `rowCount` ledger rows. */
export async function startLargeFleet(providerUrl: string, rowCount: number) {
  const stateDirectory = createTempDirectory()
  const shape = {
    startMs: Date.now() - LEDGER_SPAN_MS,
    intervalMs: LEDGER_SPAN_MS / rowCount,
    rowsPerSpawn: 50,
    concurrentSpawns: 10,
  }
  for (let offset = 0; offset < rowCount; offset += ROWS_PER_BATCH) {
    const rows = Array.from({ length: ROWS_PER_BATCH }, (_, index) => buildLedgerRow(offset + index, shape))
    appendFileSync(join(stateDirectory, 'requests.jsonl'), formatLedger(rows))
  }

  const repos = Array.from({ length: REPOSITORY_COUNT }, (_, index) => `acme/service-${index}`)
  const fixture = await startConsoleFixture(providerUrl, repos, {}, { GATEWAY_STATE_DIR: stateDirectory })
  for (const repo of repos) fixture.writeHistory(repo, 5, 5)
  const { sendMessage } = createGatewayClient(fixture.gateway.url)
  await runConcurrently(LEASE_COUNT, 16, async (index) => {
    const repo = repos[index % repos.length] as string
    const identity = {
      repo,
      repo_slug: repo.replace('/', '-'),
      principal_id: ROLES[index % ROLES.length],
      issue_number: index + 1,
    }
    const { token } = await fixture.sendControlRequest(
      'POST',
      'v2/keys',
      buildMintRequest(`lease-${index}`, { ...identity, ttl_seconds: 3600 }),
    )
    await sendMessage(token)
  })

  for (const [id, budget] of Object.entries(BUDGETS))
    await fixture.sendControlRequest('PUT', `v3/budgets/${id}`, budget, OPERATOR_TOKEN)
  // The first report builds the rollups. `bench/reports.ts` measures that.
  await fixture.sendControlRequest('GET', 'v2/spend')
  const isBackfilling = async () =>
    (await fixture.sendControlRequest('GET', 'v3/budgets')).budgets.some(
      (budget: { backfilling: boolean }) => budget.backfilling,
    )
  while (await isBackfilling()) await new Promise((resolve) => setTimeout(resolve, 500))
  return fixture
}
