import { HOST_WORKSPACE } from '../../factory/workspace/host-workspace.ts'
import { CAPABILITIES, FAMILIES, getRequirementKey, requirementSchema } from '../../protocol/model.ts'
import { toRepositorySlug } from '../../protocol/repo.ts'
import { normalizeName, truncateCodePoints } from '../../protocol/text.ts'
import { KEY_ID_PATTERN } from '../../protocol/views.ts'
import { buildQueryString } from './api.ts'

/** The values of `routingView`, in navigation order. */
export const VIEWS = [
  'overview',
  'agents',
  'live',
  'spend',
  'budgets',
  'accounts',
  'effective',
  'policies',
  'canary',
  'audit',
] as const
export type View = (typeof VIEWS)[number]

export const SPEND_RANGES = [1, 7, 30, 90, 'month'] as const
export type SpendRange = (typeof SPEND_RANGES)[number]

export const AUDIT_LOGS = ['policies', 'gateway', 'enforcement'] as const
export type AuditLog = (typeof AUDIT_LOGS)[number]

/** `agent` is a key id and filters the requests. `key` is a budget's `per` key. The others filter the spend. */
export const FILTER_NAMES = ['role', 'account', 'issue', 'pr', 'agent', 'key'] as const
export type FilterName = (typeof FILTER_NAMES)[number]

export const MAX_SELECTION_LENGTH = 128
export const MAX_REQUIREMENTS = 8
const MAX_NAME_LENGTH = 512
const DEFAULT_DAYS = 7

export const COMMON_REQUIREMENTS = [
  ...CAPABILITIES.map((value) => `capability:${value}`),
  ...FAMILIES.map((value) => `literal_family:${value}`),
]

/** The navigation state. The URL stores all of these fields and nothing else. */
export interface UrlState {
  repo: string | null
  view: View
  /** The policies and audit views show the host workspace instead of that of `repo`. */
  isHostScope: boolean
  /** A cell key, a policy, budget, account, key or request id, an audit record number, or a spend dimension. */
  selection: string | null
  /** The revision at which the selected policy is shown; null for the current one. */
  revision: number | null
  /** The matrix's columns, each `kind:value`. */
  requirements: readonly string[]
  log: AuditLog
  /** The exclusive upper bound of the audit page's record numbers; null for the newest page. */
  before: number | null
  days: SpendRange
  filters: Partial<Record<FilterName, string>>
}

export function parseUrlState(search: string): UrlState {
  const query = new URLSearchParams(search)
  const parseInteger = (name: string) => (/^\d{1,15}$/.test(query.get(name) ?? '') ? Number(query.get(name)) : null)
  const parseOption = <Option>(name: string, options: readonly Option[]) =>
    options.find((option) => String(option) === query.get(name))
  const selection = query.get('routingSelection')
  const view = parseOption('routingView', VIEWS) ?? (query.has('repo') ? 'effective' : 'overview')
  return normalizeUrlState({
    repo: query.get('repo'),
    // Version 0.1.0 listed the leases in the accounts view. Account ids are lower case, so they never match.
    view: view === 'accounts' && KEY_ID_PATTERN.test(selection ?? '') ? 'agents' : view,
    isHostScope: query.get('scope') === 'host',
    selection,
    revision: parseInteger('revision'),
    requirements: query.getAll('requirement'),
    log: parseOption('log', AUDIT_LOGS) ?? 'policies',
    before: parseInteger('before'),
    days: parseOption('days', SPEND_RANGES) ?? DEFAULT_DAYS,
    filters: Object.fromEntries(FILTER_NAMES.map((name) => [name, query.get(name)])),
  })
}

export const serializeUrlState = (urlState: UrlState): string =>
  buildQueryString({
    repo: urlState.repo,
    routingView: urlState.view,
    scope: urlState.isHostScope ? 'host' : null,
    routingSelection: urlState.selection,
    revision: urlState.revision,
    requirement: String(urlState.requirements) === String(COMMON_REQUIREMENTS) ? null : urlState.requirements,
    log: urlState.log === 'policies' ? null : urlState.log,
    before: urlState.before,
    days: urlState.days === DEFAULT_DAYS ? null : urlState.days,
    ...urlState.filters,
  })

/** Returns the workspace that the policies and audit views show: a repository, `HOST_WORKSPACE` or null. */
export const getWorkspaceName = ({ repo, isHostScope }: UrlState): string | null =>
  isHostScope ? HOST_WORKSPACE : repo

/** Identifies the page that `urlState` shows. A change of page adds a browser history entry. */
export const getPageKey = ({ view, repo, isHostScope, log, filters }: UrlState): string =>
  JSON.stringify([view, repo && toRepositorySlug(repo), isHostScope, log, { ...filters, key: undefined }])

/** Applies `change`, and resets the fields that it makes meaningless unless it sets them too. */
export function updateUrlState(previous: UrlState, change: Partial<UrlState>): UrlState {
  const isChanged = (field: keyof UrlState) => field in change && change[field] !== previous[field]
  const hasPageChanged = (['view', 'repo', 'isHostScope', 'log'] as const).some(isChanged)
  const isSameSpendView = previous.view === 'spend' && !isChanged('view')
  return normalizeUrlState({
    ...previous,
    ...('repo' in change && { isHostScope: false }),
    ...('selection' in change && { revision: null }),
    ...(isChanged('selection') && { filters: { ...previous.filters, key: undefined } }),
    ...(hasPageChanged && { revision: null, before: null }),
    ...(hasPageChanged && !isSameSpendView && { selection: null, filters: {} }),
    ...change,
  })
}

function normalizeUrlState(urlState: UrlState): UrlState {
  const { view, isHostScope, log, filters } = urlState
  const repo = truncateCodePoints(normalizeName(urlState.repo ?? ''), MAX_NAME_LENGTH)
  const selection = urlState.selection ?? ''
  const requirements = normalizeRequirements(urlState.requirements)
  return {
    ...urlState,
    repo: repo === '' || repo === '__all__' ? null : repo,
    isHostScope: isHostScope && (view === 'policies' || view === 'audit'),
    // Discard an overlong `selection` instead of truncating it: a truncated id could identify another policy.
    selection: selection !== '' && truncateCodePoints(selection, MAX_SELECTION_LENGTH) === selection ? selection : null,
    requirements: requirements.length > 0 ? requirements : COMMON_REQUIREMENTS,
    log: view === 'audit' ? log : 'policies',
    filters: Object.fromEntries(
      FILTER_NAMES.flatMap((name) =>
        filters[name] ? [[name, truncateCodePoints(filters[name], MAX_NAME_LENGTH)]] : [],
      ),
    ),
  }
}

/** Returns the distinct valid `keys`, normalized, up to `MAX_REQUIREMENTS`. */
function normalizeRequirements(keys: readonly string[]): string[] {
  const validKeys = keys.flatMap((key) => {
    const [kind, ...value] = key.split(':')
    const { data } = requirementSchema.safeParse({ kind, value: normalizeName(value.join(':')) })
    return data ? [getRequirementKey(data)] : []
  })
  return [...new Set(validKeys)].slice(0, MAX_REQUIREMENTS)
}
