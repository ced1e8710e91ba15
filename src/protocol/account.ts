import type { ApiName } from './api.ts'
import { matchesGlob } from './glob.ts'
import { getLegacyAccountId, type LegacyProvider, type Provider } from './model.ts'

export const FAILOVER_CAUSES = ['credit_exhausted', 'rate_limited', 'unavailable'] as const
export type FailoverCause = (typeof FAILOVER_CAUSES)[number]

/** `draining` accepts no new lease. `disabled` accepts no new request either. */
export const ACCOUNT_STATES = ['enabled', 'draining', 'disabled'] as const
export type AccountState = (typeof ACCOUNT_STATES)[number]

export const AUTH_STYLES = ['x-api-key', 'bearer'] as const
export type AuthStyle = (typeof AUTH_STYLES)[number]

export const ACCOUNT_ID_PATTERN = /^[a-z0-9][a-z0-9._-]{0,63}$/
const LEGACY_ID_PREFIX = 'legacy-'
export const MAX_ACCOUNTS = 1000

/** An entry of the accounts file with its provider's defaults applied, or a legacy account. It contains no secret. */
export interface Account {
  id: string
  provider: Provider
  /** Exactly one of `api_key_env` and `api_key_file` is set. */
  api_key_env: string | null
  api_key_file: string | null
  /** As the API's own SDK takes it: with `/v1` for OpenAI's APIs, without for Anthropic's. */
  base_url: string
  apis: readonly ApiName[]
  auth: AuthStyle
  headers: Readonly<Record<string, string>>
  /** Globs. Use `servesModel`, which also applies `excluded_models`. */
  models: readonly string[]
  /** Set only on a legacy account. */
  excluded_models?: readonly string[]
  /** Globs over canonical repository names. An empty list allows every repository. */
  repo_ids: readonly string[]
  billing: 'metered' | 'flat_rate'
  max_concurrent_requests: number | null
}

type ProviderDefaults = Pick<Account, 'base_url' | 'apis' | 'auth' | 'models'>

export const PROVIDER_DEFAULTS = {
  anthropic: {
    base_url: 'https://api.anthropic.com',
    apis: ['anthropic-messages'],
    auth: 'x-api-key',
    models: ['claude-*'],
  },
  'zai-harness': {
    base_url: 'https://api.z.ai/api/anthropic',
    apis: ['anthropic-messages'],
    auth: 'bearer',
    models: ['glm*'],
  },
  openai: {
    base_url: 'https://api.openai.com/v1',
    apis: ['openai-responses', 'openai-chat'],
    auth: 'bearer',
    models: ['gpt-*', 'o[0-9]*', 'codex-*', 'chatgpt-*'],
  },
} as const satisfies Record<Provider, ProviderDefaults>

/** The accounts that `GATEWAY_<variable>_BASE_URL` and `GATEWAY_<variable>_API_KEY` configure. */
export const LEGACY_ACCOUNTS = {
  anthropic: {
    variable: 'ANTHROPIC',
    displayName: 'Anthropic (legacy upstream)',
    modelGlobs: { models: ['*'], excluded_models: ['glm*'] },
  },
  'zai-harness': {
    variable: 'ZAI_HARNESS',
    displayName: 'z.ai harness (legacy upstream)',
    modelGlobs: { models: ['glm*'] },
  },
} as const satisfies Record<LegacyProvider, unknown>

export const createLegacyAccount = (provider: LegacyProvider): Account => ({
  ...PROVIDER_DEFAULTS[provider],
  ...LEGACY_ACCOUNTS[provider].modelGlobs,
  id: getLegacyAccountId(provider),
  provider,
  api_key_env: `GATEWAY_${LEGACY_ACCOUNTS[provider].variable}_API_KEY`,
  api_key_file: null,
  headers: {},
  repo_ids: [],
  billing: 'metered',
  max_concurrent_requests: null,
})

export const isLegacyAccountId = (accountId: string): boolean => accountId.startsWith(LEGACY_ID_PREFIX)

const matchesAnyGlob = (patterns: readonly string[], text: string): boolean =>
  patterns.some((pattern) => matchesGlob(pattern, text))

export const servesModel = (account: Pick<Account, 'models' | 'excluded_models'>, model: string): boolean =>
  matchesAnyGlob(account.models, model) && !matchesAnyGlob(account.excluded_models ?? [], model)

/** `repo` is canonical, or null if only the slug is known. An account with `repo_ids` requires a canonical name. */
export const allowsRepository = ({ repo_ids }: Pick<Account, 'repo_ids'>, repo: string | null): boolean =>
  repo_ids.length === 0 || (repo !== null && matchesAnyGlob(repo_ids, repo))

export interface AccountCriteria {
  /** Canonical, or null. */
  repo: string | null
  /** An omitted or null criterion matches every account. */
  model?: string | null
  api?: ApiName | null
  provider?: Provider | null
}

const isAccountEligible = (account: Account, { repo, model, api, provider }: AccountCriteria): boolean =>
  (provider == null || account.provider === provider) &&
  (api == null || account.apis.includes(api)) &&
  (model == null || servesModel(account, model)) &&
  allowsRepository(account, repo)

/** Returns the elements of `accounts` that satisfy `criteria`, in their original order. */
export const listEligibleAccounts = <Entry extends Account>(
  accounts: readonly Entry[],
  criteria: AccountCriteria,
): Entry[] => accounts.filter((account) => isAccountEligible(account, criteria))

export const getAccountDisplayName = ({ id, provider }: Account): string =>
  isLegacyAccountId(id) ? LEGACY_ACCOUNTS[provider as LegacyProvider].displayName : id
