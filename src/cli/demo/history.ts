import { buildPinPolicy } from '../../../world/actors/requests.ts'
import { createSeededRandom } from '../../../world/core/random.ts'
import type { PoliciesResponse } from '../../factory/api/wire.ts'
import type { PolicyInput } from '../../factory/policy/schema.ts'
import { FAILOVER_CAUSES } from '../../protocol/account.ts'
import { type DemoEnvironment, REPO } from './environment.ts'
import { buildLeaseRequest, sendMessage, WORKERS } from './traffic.ts'

const DAY_MS = 86_400_000
const HISTORY_DAYS = 14
const HISTORY_USAGE_SCALE = 10
export const HISTORY_MS = HISTORY_DAYS * DAY_MS

async function createPolicy({ callApi }: DemoEnvironment, scope: string, policy: object) {
  const { revision } = await callApi<PoliciesResponse>('GET', `policies?${scope}`)
  await callApi('POST', `policies/mutations?${scope}`, { kind: 'create', expected_revision: revision, policy })
}

const buildModelMap = (effective_model: string, fallback_models?: string[]) =>
  [{ requirement: { kind: 'capability', value: 'balanced' }, effective_model, fallback_models }] as const

const GUARDRAIL: PolicyInput = {
  id: 'approved-models-only',
  guardrail: true,
  action: { allowed_patterns: ['claude-*', 'glm-5*'], forbid_direct_bypass: true },
}

const FAILOVER_POLICY: PolicyInput = {
  id: 'fail-over-to-backup',
  match: { roles: ['reviewer', 'debugger'] },
  action: {
    account_pool: ['anthropic-main', 'anthropic-backup'],
    fallback_on: [...FAILOVER_CAUSES],
    requirement_map: [...buildModelMap('claude-sonnet-4-6')],
    additional_models: ['claude-haiku-4-5'],
  },
}

const EXPLORER_POLICY: PolicyInput = {
  id: 'cheap-exploring',
  match: { repo_ids: [REPO], roles: ['explorer'] },
  action: {
    account_pool: ['anthropic-trial', 'anthropic-main'],
    fallback_on: ['credit_exhausted'],
    requirement_map: [...buildModelMap('claude-haiku-4-5', ['claude-sonnet-4-6'])],
  },
}

/** What the operator does on each day of the history. */
const OPERATOR_STEPS: Record<number, (environment: DemoEnvironment) => Promise<unknown>> = {
  1: ({ callApi }) => callApi('PUT', 'budgets/all-agents-monthly', { limit_usd: 600 }),
  2: (environment) => createPolicy(environment, 'scope=host', GUARDRAIL),
  3: (environment) => createPolicy(environment, `repo=${REPO}`, EXPLORER_POLICY),
  5: (environment) => createPolicy(environment, 'scope=host', FAILOVER_POLICY),
  6: (environment) =>
    createPolicy(
      environment,
      `repo=${REPO}`,
      buildPinPolicy('planning-on-opus', 'claude-opus-4-8', { roles: ['planner', 'architect'] }),
    ),
  7: ({ callApi }) => callApi('PUT', 'accounts/anthropic-backup/state', { state: 'draining' }),
  8: ({ callApi }) => callApi('PUT', 'accounts/anthropic-backup/state', { state: 'enabled' }),
  9: ({ callApi }) =>
    callApi('PUT', 'budgets/opus-warning', { limit_usd: 120, action: 'warn', match: { models: ['claude-opus-*'] } }),
  10: ({ callApi }) => callApi('PUT', 'budgets/each-issue', { limit_usd: 50, period: 'total', per: 'issue' }),
  11: ({ callApi }) => callApi('PUT', 'budgets/all-agents-monthly', { limit_usd: 750 }),
  12: ({ callApi, factory }) =>
    factory.lease({ repo: REPO, role: 'debugger', argv: ['claude'] }, ({ route }) =>
      callApi('DELETE', `keys/${route.keyId}`),
    ),
}

/** Generates 14 days of spawns and operator changes, ending now. */
export async function generateHistory(environment: DemoEnvironment): Promise<void> {
  const { factory, time } = environment
  const random = createSeededRandom(2)
  for (let day = 1; day <= HISTORY_DAYS; day++) {
    time.clockLagMs = HISTORY_MS - day * DAY_MS
    await OPERATOR_STEPS[day]?.(environment)
    const spawns = WORKERS.filter(() => random() < 0.8).map((worker) => {
      const turnCount = 1 + Math.floor(random() * 6)
      const isTruncated = random() < 0.15
      return factory.lease(buildLeaseRequest(worker, 100 + day), async (lease) => {
        for (let turn = 0; turn < turnCount; turn++)
          await sendMessage(environment, lease, { usageScale: HISTORY_USAGE_SCALE })
        if (isTruncated)
          await sendMessage(environment, lease, { usageScale: HISTORY_USAGE_SCALE, stream: true, truncate: true })
      })
    })
    await Promise.all(spawns)
  }
}
