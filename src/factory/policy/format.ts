// Text forms of policies and routes, shared by the CLI and the console. The console bundles this file.
import type { Requirement } from '../../protocol/model.ts'
import { escapeControlCharacters } from '../../protocol/text.ts'
import { omitDefaults } from './defaults.ts'
import type { RouteSummary } from './route-summary.ts'
import type { PolicyAction, RoutingPolicy } from './schema.ts'

const MAX_NAMES = 8

const ACTION_VERBS = {
  'action.provider_lock': 'lock to',
  'action.account_pool': 'pool',
  'action.allowed_patterns': 'allow',
  'action.requirement_map': 'map',
  'action.additional_models': 'also',
  'action.fallback_on': 'fail over on',
}

/** Joins the first `MAX_NAMES` of `names`, and counts the rest. */
export const formatList = (names: readonly string[]): string =>
  names.slice(0, MAX_NAMES).join(', ') + (names.length > MAX_NAMES ? ` and ${names.length - MAX_NAMES} more` : '')

export const formatRequirement = ({ kind, value }: Requirement): string => `${kind}:${value}`

export function formatRoute(route: RouteSummary): string {
  const { state, reason, account_id, effective_model, guardrail_id } = route
  if (state === 'managed')
    return `${effective_model ?? 'the requested model'} on ${account_id}${formatRouteLimits(route)}`
  if (state === 'unmanaged') return `legacy route${formatRouteLimits(route)}`
  return `${state}: ${reason}${guardrail_id ? ` of ${guardrail_id}` : ''}${formatRouteLimits(route)}`
}

/** Formats what `route` allows or forbids besides its first account and model, in parentheses, or returns `''`. */
export function formatRouteLimits(route: Pick<RouteSummary, 'account_id' | 'grant' | 'bypass_policy_id'>): string {
  const { account_pool = [], fallback_on = [], fallback_models = [], additional_models = [] } = route.grant ?? {}
  const clauses = [
    formatClause(
      route.account_id ? 'else on ' : 'only on ',
      account_pool.filter((id) => id !== route.account_id),
    ),
    formatClause('else as ', fallback_models),
    formatClause('fails over on ', fallback_on),
    formatClause('may also call ', additional_models),
    route.bypass_policy_id ? 'gateway only' : '',
  ].filter(Boolean)
  return clauses.length > 0 ? ` (${clauses.join('; ')})` : ''
}

const formatClause = (prefix: string, names: readonly string[], suffix = ''): string =>
  names.length > 0 ? prefix + formatList(names.map(formatScalar)) + suffix : ''

/** Maps the path of each non-default field of `policy`, such as `match.roles`, to its formatted value. */
export function formatPolicyFields(policy: RoutingPolicy | null): Map<string, string> {
  if (!policy) return new Map()
  const { id: _, match = {}, action = {}, ...topLevelFields } = omitDefaults(policy)
  return new Map(
    Object.entries({ '': topLevelFields, 'match.': match, 'action.': action }).flatMap(([prefix, fields]) =>
      Object.entries(fields).map(([key, value]): [string, string] => [prefix + key, formatValue(value)]),
    ),
  )
}

function formatValue(value: unknown): string {
  if (Array.isArray(value)) return value.map(formatValue).join(', ') || 'none'
  if (typeof value !== 'object' || value === null) return formatScalar(String(value))
  if ('kind' in value) return formatScalar(formatRequirement(value as Requirement))
  const { requirement, effective_model, fallback_models = [] } = value as PolicyAction['requirement_map'][number]
  return `${formatValue(requirement)} → ${[effective_model, ...fallback_models].map(formatScalar).join(' else ')}`
}

/** Quotes `text` if it is ambiguous in a list, and escapes characters that could make a diff misleading. */
const formatScalar = (text: string): string => escapeControlCharacters(/^$|^\s|\s$|,/.test(text) ? `"${text}"` : text)

/** Lists the fields that differ between `before` and `after`. A default value is undefined, except for `enabled`. */
export function diffPolicyFields(before: RoutingPolicy | null, after: RoutingPolicy | null) {
  const [oldFields, newFields] = [formatPolicyFields(before), formatPolicyFields(after)]
  if (before && after && before.enabled !== after.enabled)
    (after.enabled ? newFields : oldFields).set('enabled', 'true')
  return [...new Set([...oldFields.keys(), ...newFields.keys()])]
    .map((path) => ({ path, oldValue: oldFields.get(path), newValue: newFields.get(path) }))
    .filter(({ oldValue, newValue }) => oldValue !== newValue)
}

/** `showRepos` is for host policies, whose `repo_ids` differ. */
export function summarizeMatch({ match }: RoutingPolicy, showRepos = false): string {
  return [
    formatClause('', [...match.roles, ...match.principal_ids]) || 'everyone',
    formatClause(' in ', showRepos ? match.repo_ids : []),
    formatClause(' in ', match.repo_classes, ' repositories'),
    formatClause(' (', match.request_faces, ')'),
    formatClause(' asking for ', match.model_requirements.map(formatRequirement)),
  ].join('')
}

export function summarizeAction(policy: RoutingPolicy): string {
  const fields = formatPolicyFields(policy)
  const clauses = Object.entries(ACTION_VERBS).flatMap(([path, verb]) =>
    fields.has(path) ? `${verb} ${fields.get(path)}` : [],
  )
  if (policy.action.forbid_direct_bypass) clauses.push('gateway only')
  return clauses.join('; ') || 'no limits'
}
