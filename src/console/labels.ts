// The words that the console shows for identifiers in the API.
import type { FailoverCause } from '../protocol/account.ts'
import type { BudgetDraft } from './state/budget-draft.ts'
import type { Draft } from './state/draft.ts'
import type { View } from './state/url-state.ts'

export const VIEW_LABELS: Record<View, { title: string; description: string }> = {
  overview: { title: 'Overview', description: 'Spend, limits and health at a glance.' },
  agents: { title: 'Agents', description: 'Every agent that holds a gateway key now.' },
  live: { title: 'Requests', description: 'Requests in flight, and the most recent ones.' },
  spend: { title: 'Spend', description: 'What the ledger has recorded.' },
  budgets: { title: 'Budgets', description: 'Limits that the gateway applies to every request.' },
  accounts: { title: 'Accounts', description: 'The provider accounts that the gateway spends on.' },
  effective: { title: 'Routes', description: 'The model and account that policy gives each kind of agent.' },
  policies: { title: 'Policies', description: 'Which agents may use which models and accounts.' },
  canary: { title: 'Enforcement', description: 'Where policy is binding, and where it is only observed.' },
  audit: { title: 'Audit', description: 'Who changed what, and when.' },
}

export const POLICY_FIELD_LABELS: Record<keyof Draft, string> = {
  id: 'Id',
  enabled: 'Enabled',
  priority: 'Priority',
  system_safety: 'System safety',
  guardrail: 'Guardrail',
  repo_ids: 'Repositories',
  repo_classes: 'Repository classes',
  roles: 'Roles',
  principal_ids: 'Principals',
  request_faces: 'Run modes',
  model_requirements: 'Asking for',
  provider_lock: 'Provider',
  requirement_map: 'Models',
  allowed_patterns: 'Allowed models',
  additional_models: 'Additional models',
  account_pool: 'Accounts',
  selection: 'Account order',
  on_unavailable: 'If unavailable',
  forbid_direct_bypass: 'Gateway only',
  fallback_on: 'Fail over when',
}

export const BUDGET_FIELD_LABELS: Record<keyof BudgetDraft, string> = {
  id: 'Id',
  limit_usd: 'Limit (USD)',
  period: 'Period',
  time_zone: 'Time zone',
  per: 'Applies',
  action: 'At the limit',
  repo_ids: 'Repositories',
  principal_ids: 'Roles',
  account_ids: 'Accounts',
  models: 'Models',
  alert_percents: 'Alert at (%)',
  max_concurrent_requests: 'Concurrent requests',
  max_requests_per_minute: 'Requests per minute',
}

export const POLICY_LABELS: Record<string, string> = {
  ...POLICY_FIELD_LABELS,
  effective_model: 'Model to serve',
  fallback_models: 'Fallback models',
}

/** Returns the form label of the policy field at `path`, such as `match.roles`. */
export const getFieldLabel = (path: string): string => POLICY_LABELS[path.replace(/^\w+\./, '')] ?? path

/**
 * Replaces each field name in `message` that is one of `labels` by its quoted label. Messages about a settings file
 * keep the names that the file uses.
 */
export const replaceFieldNames = (message: string, labels: Record<string, string> = POLICY_LABELS): string =>
  message.replace(/(?<![\w.:/-])[a-z]+(?:_[a-z]+)+(?![\w:/-]| in the accounts file)/g, (name) =>
    Object.hasOwn(labels, name) ? `“${labels[name]}”` : name,
  )

export const FAILOVER_LABELS: Record<FailoverCause | 'invalid_response', string> = {
  credit_exhausted: 'out of credit',
  rate_limited: 'rate limited',
  unavailable: 'unavailable',
  invalid_response: 'invalid response',
}

/** What chose the default route of an agent. */
export const MECHANISM_LABELS: Record<string, string> = {
  default: 'the default',
  'maintenance-default': 'the maintenance default',
  'role-dial': 'the role’s provider setting or --provider',
  'fleet-ratchet': 'the fleet ratchet',
  'repo-provider': 'the repository’s provider setting',
  'credit-failover': 'credit failover',
}
