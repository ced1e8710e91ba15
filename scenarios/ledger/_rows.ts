import type { LedgerRow } from '../../src/protocol/ledger.ts'
import type { Spend, SpendDimension, SpendQuery } from '../../src/protocol/spend.ts'

/** Has no built-in rate. */
export const PRIVATE_MODEL = 'claude-private-1'

const MODELS = ['claude-sonnet-4-6', 'claude-opus-4-8', 'claude-haiku-4-5']
const ROLES = ['planner', 'implementer', 'reviewer', 'explorer', 'triager', 'architect', 'debugger', 'tester']

export interface LedgerShape {
  startMs: number
  intervalMs: number
  rowsPerSpawn: number
  /** The rows of this many spawns are interleaved. */
  concurrentSpawns: number
}

const hashInteger = (value: number, salt: number): number =>
  Math.imul(Math.imul(value + salt, 0x9e3779b1) ^ (Math.imul(value, 0x85ebca6b + salt) >>> 15), 0xc2b2ae35) >>> 8

/** Returns row `index` of a deterministic ledger. One row in 20 is estimated, and one in 50 is refused. */
export function buildLedgerRow(index: number, shape: LedgerShape): LedgerRow {
  const { startMs, intervalMs, rowsPerSpawn, concurrentSpawns } = shape
  const spawn = Math.floor(index / (rowsPerSpawn * concurrentSpawns)) * concurrentSpawns + (index % concurrentSpawns)
  const task = Math.floor(spawn / 4)
  const service = hashInteger(task, 1) % 40
  const role = ROLES[hashInteger(spawn, 2) % ROLES.length] as string
  const model = MODELS[hashInteger(spawn, 3) % MODELS.length] as string
  const random = hashInteger(index, 4)
  const [isRefused, isEstimated] = [random % 50 === 1, random % 20 === 0]
  const scale = isRefused ? 0 : 1 + (random % 97)
  const usd = (scale * 1234) / 1e6
  return {
    schema_version: 1,
    request_id: String(index).padStart(26, '0'),
    source: 'gateway',
    key_id: String(spawn).padStart(26, '0'),
    principal: {
      kind: 'spawn',
      id: role,
      spawn_id: `spawn-${String(spawn).padStart(20, '0')}`,
      session_id: null,
      issue_number: task + 1,
      pr_number: task % 3 === 0 ? null : task + 1001,
    },
    repo: `acme/service-${service}`,
    repo_slug: `acme-service-${service}`,
    repo_class: 'client',
    body_capture_policy: 'metadata-only',
    // A row is written when its request ends, so timestamps are not in order.
    timestamp: new Date(Math.floor(startMs + index * intervalMs - (random % 60_000))).toISOString(),
    latency_ms: random % 60_000,
    status_code: isRefused ? 409 : 200,
    status: isRefused ? 'refused' : isEstimated ? 'client-aborted' : 'completed',
    upstream_provider: 'anthropic',
    account_id: `anthropic-${hashInteger(spawn, 5) % 3}`,
    api: 'anthropic-messages',
    upstream_request_id: null,
    path: '/v1/messages',
    model_requested: model,
    model_served: isRefused ? null : model,
    input_tokens: scale * 100,
    output_tokens: scale * 20,
    cache_read_input_tokens: scale * 2000,
    cache_creation_input_tokens: scale * 9,
    cache_creation_1h_input_tokens: 0,
    web_search_requests: 0,
    completed: !isRefused && !isEstimated,
    client_aborted: isEstimated,
    observer_malformed_events: 0,
    body_capture_id: null,
    body_capture_complete: null,
    usage_complete: !isRefused && !isEstimated,
    cost_usd: isEstimated ? null : usd,
    estimated_cost_usd: isEstimated ? usd : null,
    cost_unknown: isEstimated,
    mint_decision_id: `gwd_${String(spawn).padStart(32, '0')}`,
    route_decision_id: `dec_${String(spawn).padStart(26, '0')}`,
    policy_id: `pin-${role}`,
    policy_revision: 1,
    refusal_reason: isRefused ? 'model-not-bound' : null,
    failure_reason: null,
  }
}

export const formatLedger = (rows: readonly object[]): string => rows.map((row) => `${JSON.stringify(row)}\n`).join('')

function getExpectedKey(row: LedgerRow, dimension: SpendDimension): string | null {
  const { id, spawn_id, issue_number, pr_number } = row.principal
  return {
    repo: row.repo_slug,
    role: id,
    model: row.model_served ?? row.model_requested,
    policy: row.policy_id,
    account: row.account_id,
    issue: issue_number === null ? null : `${row.repo_slug}#${issue_number}`,
    pr: pr_number === null ? null : `${row.repo_slug}#${pr_number}`,
    spawn: spawn_id,
    day: row.timestamp.slice(0, 10),
  }[dimension]
}

type Summary = Record<string, [requests: number, outputTokens: number, exactUnits: number, estimatedUnits: number]>

const toUnits = (usd: number | null) => Math.round((usd ?? 0) * 1e10)

/** A reference implementation that shares no code with the gateway. Compare its result with `summarizeSpend`. */
export function summarizeRows(rows: readonly LedgerRow[], query: SpendQuery): Summary {
  const { by, split, since, until, repo, role, account, issue, pr } = query
  const summary: Summary = { total: [0, 0, 0, 0] }
  for (const row of rows) {
    const { timestamp, principal } = row
    const filters = [
      [repo, row.repo_slug],
      [role, principal.id],
      [account, row.account_id],
      [issue, principal.issue_number],
      [pr, principal.pr_number],
    ]
    if ((since && timestamp < since) || (until && timestamp >= until)) continue
    if (filters.some(([expected, actual]) => expected !== undefined && expected !== actual)) continue
    const names = ['total', `group ${getExpectedKey(row, by)}`]
    if (split) names.push(`${timestamp.slice(0, 10)} ${getExpectedKey(row, split)}`)
    for (const name of names) {
      const [requests, outputTokens, exact, estimated] = summary[name] ?? [0, 0, 0, 0]
      summary[name] = [
        requests + 1,
        outputTokens + row.output_tokens,
        exact + toUnits(row.cost_usd),
        estimated + toUnits(row.estimated_cost_usd),
      ]
    }
  }
  return summary
}

export function summarizeSpend({ total, groups, series }: Spend): Summary {
  const entries = [
    ['total', total] as const,
    ...groups.map((group) => [`group ${group.key}`, group] as const),
    ...series.map((point) => [`${point.day} ${point.key}`, point] as const),
  ]
  return Object.fromEntries(
    entries.map(([name, { requests, output_tokens, cost_usd, estimated_cost_usd }]) => [
      name,
      [requests, output_tokens, toUnits(cost_usd), toUnits(estimated_cost_usd)],
    ]),
  )
}
