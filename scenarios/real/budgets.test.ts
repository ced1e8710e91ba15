import { execFileSync } from 'node:child_process'
import { readFileSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { json } from 'node:stream/consumers'
import { afterAll, afterEach, beforeAll, expect, onTestFinished, test } from 'vitest'
import { CONTROL_TOKEN, OPERATOR_TOKEN } from '../../world/actors/secrets.ts'
import { buildGatewayEnv, type Replica, runConcurrently, startProvider, startReplica } from './support/fleet.ts'
import { createTempDirectory, releaseResources, runHfroute } from './support/hfroute.ts'
import { findFreePort, runSql, startCluster } from './support/postgres.ts'
import { waitUntil } from './support/wait.ts'

/** The mock provider's bill for one request: 10 input and 40 output tokens. */
const COST_USD = 0.00063

let provider: Awaited<ReturnType<typeof startProvider>>
beforeAll(async () => {
  provider = await startProvider()
})
afterEach(releaseResources)
afterAll(() => provider.close())

const startGateway = (env: object) =>
  startReplica(buildGatewayEnv(provider.url, { GATEWAY_OPERATOR_TOKEN: OPERATOR_TOKEN, ...env }))
const readRows = (path: string) =>
  readFileSync(path, 'utf8')
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line))
const getUsage = async (gateway: Replica, id: string) =>
  (await gateway.getPath(`/control/v3/budgets?id=${id}`)).json.budgets[0].usage

async function setBudget({ url }: Replica, id: string, budget: object) {
  const headers = { authorization: `Bearer ${OPERATOR_TOKEN}` }
  const response = await fetch(`${url}/control/v3/budgets/${id}`, {
    method: 'PUT',
    headers,
    body: JSON.stringify(budget),
  })
  expect(response.status).toBe(200)
}

test('50 streams that are open at kill -9 get interrupted rows, and a ledger replaced by sed -i gets the later ones', async () => {
  const env = { GATEWAY_STATE_DIR: createTempDirectory() }
  const ledgerPath = join(env.GATEWAY_STATE_DIR, 'requests.jsonl')
  const killed = await startGateway(env)
  await setBudget(killed, 'team', { limit_usd: 10 })
  const { json: key } = await killed.mintKey('streams')
  await runConcurrently(50, 50, () => killed.openStream(key.token, 20_000))

  await killed.stop('SIGKILL')
  const gateway = await startGateway(env)

  const rows = readRows(ledgerPath)
  expect(rows.map((row) => `${row.status} ${row.failure_reason}`)).toEqual(
    Array(50).fill('interrupted gateway-crashed'),
  )
  expect(gateway.getOutput()).toMatch(/"count":50.*as interrupted/)
  const estimateUsd = 50 * rows[0].estimated_cost_usd
  expect(estimateUsd).toBeGreaterThanOrEqual(50 * COST_USD)

  execFileSync('sed', ['-i', '1,10d', ledgerPath])
  expect((await gateway.sendMessage(key.token)).status).toBe(200)
  expect(readRows(ledgerPath).map(({ status }) => status)).toEqual([...Array(40).fill('interrupted'), 'completed'])
  expect(await getUsage(gateway, 'team')).toMatchObject([
    { spent_usd: expect.closeTo(estimateUsd + COST_USD, 9), reserved_usd: 0 },
  ])
})

test('200 agents on three replicas, one of which is killed, exceed their budget by less than one request', {
  timeout: 150_000,
}, async () => {
  const limitUsd = 0.75
  const cluster = await startCluster()
  onTestFinished(cluster.remove)
  const databaseUrl = await cluster.createDatabase()
  const replicas = await Promise.all([1, 2, 3].map(() => startGateway({ GATEWAY_DATABASE_URL: databaseUrl })))
  const [first, second, crashingReplica] = replicas
  await setBudget(first, 'team', { limit_usd: limitUsd })
  // Overlapping budgets make the replicas lock several counters in each statement.
  await setBudget(second, 'per-issue', { limit_usd: 10, per: 'issue' })
  await setBudget(crashingReplica, 'per-role', { limit_usd: 10, per: 'principal', period: 'day' })
  const keys = await Promise.all(
    Array.from({ length: 200 }, (_, index) =>
      first.mintKey(`agent-${index}`, { issue_number: 1 + (index % 7), principal_id: `role-${index % 5}` }),
    ),
  )
  const requestCountBefore = provider.getRequestCount()
  const getForwardedCount = () => provider.getRequestCount() - requestCountBefore
  await runConcurrently(5, 5, () => crashingReplica.openStream(keys[0].json.token, 100_000))

  const agents = keys.map(async ({ json: { token } }, index) => {
    for (let attempt = index; ; attempt++) {
      const response = await replicas[attempt % 3].sendMessage(token).catch(() => null)
      // A loaded machine may exceed the database's timeout, which agents retry.
      if (response && response.status !== 200 && response.status !== 503) return response.json.detail
    }
  })
  await waitUntil(() => expect(getForwardedCount()).toBeGreaterThan(300))
  await crashingReplica.stop('SIGKILL')

  expect(await Promise.all(agents)).toEqual(Array(200).fill('budget-exhausted'))
  await waitUntil(
    async () => expect(await runSql(databaseUrl, 'select from hfroute_open_requests')).toEqual([]),
    90_000,
  )
  const rows = (await runSql(databaseUrl, 'select line from hfroute_ledger')).map(({ line }) => JSON.parse(line))
  const costs = rows.map((row) => row.cost_usd ?? row.estimated_cost_usd)
  const totalUsd = costs.reduce((sum, cost) => sum + cost)
  expect(totalUsd).toBeGreaterThan(limitUsd - 1e-9)
  expect(totalUsd).toBeLessThan(limitUsd + Math.max(...costs))
  expect(rows.filter(({ status }) => status === 'interrupted').length).toBeGreaterThanOrEqual(5)
  expect(rows.filter(({ status }) => status !== 'refused').length).toBeGreaterThanOrEqual(getForwardedCount())
  expect(getForwardedCount() * COST_USD).toBeLessThan(limitUsd + COST_USD)
  for (const id of ['team', 'per-issue']) {
    const usage = await getUsage(second, id)
    expect(usage.reduce((sum, entry) => sum + entry.spent_usd + entry.reserved_usd, 0)).toBeCloseTo(totalUsd, 8)
  }
  for (const replica of replicas) expect(replica.getOutput(), 'a deadlock').not.toContain('40P01')
})

test('an operator sets, applies, lists and removes budgets, and a webhook that was down gets the alert', async () => {
  const [port, dataRoot] = [await findFreePort(), createTempDirectory()]
  const gateway = await startGateway({
    GATEWAY_ALERT_WEBHOOK_URL: `http://hook:s%40cret@127.0.0.1:${port}/alerts?channel=spend`,
  })
  writeFileSync(
    join(dataRoot, 'hfroute.json'),
    JSON.stringify({ gateway_base_url: gateway.url, repos: { 'acme/project-x': {} } }),
  )
  const env = {
    HYDRAFLOW_DATA_ROOT: dataRoot,
    HYDRAFLOW_GATEWAY_CONTROL_TOKEN: CONTROL_TOKEN,
    HYDRAFLOW_OPERATOR_TOKEN: OPERATOR_TOKEN,
  }
  const runBudget = (...args: string[]) => runHfroute(['budget', ...args], { env, cwd: dataRoot })
  const { json: key } = await gateway.mintKey('spender')
  await gateway.sendMessage(key.token)

  const created = await runBudget(
    'set',
    'team',
    '--limit',
    '$1,500',
    '--per',
    'repo',
    '--repo',
    'acme/*',
    '--time-zone',
    'Europe/Berlin',
  )
  expect(created.stdout).toMatch(
    /^Created budget team: \$1,500\.00 a month per repository, for repository acme\/\*\.\n/,
  )
  expect(await runBudget('set', 'team', '--time-zone', 'Berlin')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('--time-zone must be'),
  })
  expect((await runBudget('set', 'team', '--limit', '0.0006')).stdout).toContain(
    'per repository, for repository acme/*',
  )
  expect((await gateway.sendMessage(key.token)).status).toBe(402)
  expect((await runBudget('list')).stdout).toMatch(
    /^team +acme-project-x +\$0\.0006 +\$0\.0006 +\$0\.00 +\$0\.00 +█{10} 105% +\d{4}-\d\d-01 00:00 Europe\/Berlin$/m,
  )

  await gateway.waitForOutput(/could not deliver an alert/)
  const alerts = []
  const receiver = createServer(async (request, response) => {
    alerts.push({ url: request.url, authorization: request.headers.authorization, ...(await json(request)) })
    response.end('ok')
  }).listen(port, '127.0.0.1')
  onTestFinished(() => receiver.close().closeAllConnections())
  await waitUntil(() => expect(alerts.map(({ percent }) => percent)).toEqual([80, 100]), 40_000)
  expect(alerts[1]).toMatchObject({
    url: '/alerts?channel=spend',
    authorization: `Basic ${btoa('hook:s@cret')}`,
    event: 'budget.threshold',
    key: 'acme-project-x',
  })

  const [, example] = /```yaml\n(.*?)```/s.exec(readFileSync(new URL('../../docs/budgets.md', import.meta.url), 'utf8'))
  writeFileSync(join(dataRoot, 'budgets.yaml'), example)
  expect(JSON.parse((await runBudget('apply', 'budgets.yaml', '--prune', '--json')).stdout)).toMatchObject({
    created: ['per-repo', 'per-issue', 'opus'],
    removed: ['team'],
  })
  expect((await runBudget('apply', 'budgets.yaml')).stdout).toBe('Unchanged: per-repo, per-issue, opus.\n')
  expect((await runBudget('set', 'opus', '--model', 'opus,claude-opus-*,claude-opus-56')).stderr).toMatch(
    /^warning: .* the alias opus matches no request; use its id, claude-opus-.*\nwarning: .* claude-opus-56 matches no model .*\n$/,
  )
  const runCommand = (...args: string[]) => runHfroute(args, { env, cwd: dataRoot })
  expect((await runCommand('prices', 'opus')).stdout).toMatch(/^claude-opus-\S+ at anthropic\n/)
  expect((await runCommand('prices', 'claude-opus-56')).stderr).toContain('has a rate is claude-opus-5-6')
  expect((await runCommand('spend', '--budget', 'per-rep')).stderr).toContain('did you mean per-repo?')
  expect(await runCommand('spend', '--since', '7d', '--until', '14d')).toMatchObject({ code: 2 })
  expect(await runBudget('remove', 'per-rep')).toMatchObject({ code: 1, stderr: expect.stringContaining('per-repo') })
  expect((await gateway.sendMessage(key.token)).status).toBe(200)
})
