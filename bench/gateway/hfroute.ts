import assert from 'node:assert/strict'
import { mkdtempSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { findFreePort } from '../../scenarios/real/support/postgres.ts'
import { FAILOVER_CAUSES } from '../../src/protocol/account.ts'
import { type ApiName, DEFAULT_API } from '../../src/protocol/api.ts'
import type { BudgetInput, BudgetsView } from '../../src/protocol/budget.ts'
import type { MintV2Input, MintV2Response } from '../../src/protocol/mint.ts'
import type { SpendResponse } from '../../src/protocol/spend.ts'
import { API_TRAFFIC } from './api-traffic.ts'
import { startServer } from './processes.ts'
import type { ProxyLauncher, RunningProxy } from './proxies.ts'

const CONTROL_TOKEN = 'a-control-token-for-the-benchmark-only'
const OPERATOR_TOKEN = 'an-operator-token-for-the-benchmark-only'

/** Each matches every request of the benchmark's key. */
export const MATCHING_BUDGETS: BudgetInput[] = [
  { id: 'team', limit_usd: 1e9, time_zone: 'Europe/Berlin' },
  { id: 'per-repo', limit_usd: 1e9, per: 'repo', period: 'week', match: { repo_ids: ['acme/*'] } },
  { id: 'per-issue', limit_usd: 1e9, per: 'issue', period: 'total', match: { principal_ids: ['implementer'] } },
]

type GatewayAddress = Pick<RunningProxy, 'url'>

async function callControlApi<Body>({ url }: GatewayAddress, method: string, path: string, body?: object) {
  const headers = { authorization: `Bearer ${method === 'PUT' ? OPERATOR_TOKEN : CONTROL_TOKEN}` }
  const response = await fetch(`${url}/control/${path}`, { method, headers, body: JSON.stringify(body) })
  assert.equal(response.status, 200, `${method} /control/${path}`)
  return response.json() as Promise<Body>
}

export const listBudgets = (gateway: GatewayAddress, query = '') =>
  callControlApi<BudgetsView>(gateway, 'GET', `v3/budgets${query}`)

/** Sets `budgets`, and waits until they are backfilled. */
export async function setBudgets(gateway: GatewayAddress, budgets: BudgetInput[]): Promise<void> {
  const setBudget = (budget: BudgetInput) => callControlApi(gateway, 'PUT', `v3/budgets/${budget.id}`, budget)
  for (let index = 0; index < budgets.length; index += 50)
    await Promise.all(budgets.slice(index, index + 50).map(setBudget))
  while ((await listBudgets(gateway, '?usage_limit=0')).budgets.some(({ backfilling }) => backfilling));
}

const buildMintRequest = (api: ApiName): MintV2Input => ({
  mint_attempt_id: crypto.randomUUID(),
  dispatch_id: 'disp-1',
  principal_kind: 'spawn',
  principal_id: 'implementer',
  spawn_id: 'spawn-1',
  repo: 'acme/bench',
  repo_slug: 'acme-bench',
  repo_class: 'client',
  request_face: 'agentic',
  requirement_kind: 'capability',
  requirement_value: 'balanced',
  effective_model: API_TRAFFIC[api].model,
  route_decision_id: `dec_${'0'.repeat(32)}`,
  policy_id: 'pin',
  ttl_seconds: 3600,
})

/** Writes an accounts file with two accounts for `api`, and returns the variables that select it. */
function writeAccountsFile(directory: string, providerUrl: string, api: ApiName) {
  const upstream =
    api === DEFAULT_API
      ? { provider: 'anthropic', base_url: providerUrl }
      : { provider: 'openai', base_url: `${providerUrl}/v1` }
  const accounts = ['main', 'spare'].map((id) => ({ id, ...upstream, api_key_env: 'ACCOUNT_KEY' }))
  const path = join(directory, 'accounts.json')
  writeFileSync(path, JSON.stringify({ accounts }))
  return { GATEWAY_ACCOUNTS_FILE: path, ACCOUNT_KEY: 'not-a-real-key' }
}

export interface GatewayLaunchOptions {
  api?: ApiName
  budgets?: BudgetInput[]
  /** Uses only what 0.1.0 has: one account from the environment, a v2 key and no budget. */
  isBaseline?: boolean
}

/** Launches the gateway at `mainPath` with a bound key that is under `budgets` and may fail over to a second account. */
export const createGatewayLauncher =
  (mainPath: string, tempDirectory: string, options: GatewayLaunchOptions = {}): ProxyLauncher =>
  async (providerUrl, stateDir = mkdtempSync(join(tempDirectory, 'state-'))) => {
    const { api = DEFAULT_API, budgets = MATCHING_BUDGETS, isBaseline = false } = options
    const port = await findFreePort()
    const gateway = { url: `http://127.0.0.1:${port}` }
    const child = await startServer(port, [process.execPath, mainPath, 'gateway'], {
      ...(isBaseline
        ? { GATEWAY_ANTHROPIC_BASE_URL: providerUrl, GATEWAY_ANTHROPIC_API_KEY: 'not-a-real-key' }
        : { ...writeAccountsFile(stateDir, providerUrl, api), GATEWAY_OPERATOR_TOKEN: OPERATOR_TOKEN }),
      GATEWAY_CONTROL_TOKEN: CONTROL_TOKEN,
      GATEWAY_GOVERNED_REPOS: 'acme/bench',
      GATEWAY_STATE_DIR: stateDir,
      GATEWAY_PORT: String(port),
    })
    if (!isBaseline) await setBudgets(gateway, budgets)
    const mintRequest = { ...buildMintRequest(api), ...(!isBaseline && { api, fallback_on: FAILOVER_CAUSES }) }
    const { token } = await callControlApi<MintV2Response>(gateway, 'POST', `v${isBaseline ? 2 : 3}/keys`, mintRequest)

    async function verifySpend(requestCount: number): Promise<void> {
      const { total } = await callControlApi<SpendResponse>(gateway, 'GET', 'v2/spend')
      assert.deepEqual([total.requests, total.refused, total.unpriced], [requestCount, 0, 0], 'every request is priced')
      if (isBaseline) return
      for (const { id, usage } of (await listBudgets(gateway)).budgets)
        assert.ok((usage[0]?.spent_usd ?? 0) > 0, `budget ${id} is charged`)
    }
    return { ...gateway, child, api, headers: { authorization: `Bearer ${token}` }, verifySpend }
  }
