import { getLegacyAccountId } from '../../protocol/model.ts'
import { toRepositorySlug } from '../../protocol/repo.ts'
import type { SpendDimension } from '../../protocol/spend.ts'
import { normalizeName } from '../../protocol/text.ts'
import type { StoredRow } from '../ledger/stored-row.ts'

export const RECEIPT_DIMENSIONS = [
  'keyId',
  'refusal',
  'forwardedModel',
  'servedModel',
  'servedAccount',
  'upstreamErrors',
] as const

/** What a budget matches on, besides the spend dimensions. */
export const BUDGET_DIMENSIONS = ['canonicalRepo', 'storedSlug', 'requestedModel'] as const

export type Dimension = SpendDimension | (typeof RECEIPT_DIMENSIONS)[number] | (typeof BUDGET_DIMENSIONS)[number]

/** The values of some dimensions for one row, or for a set of rows that share them. */
export type GroupKeys = Partial<Record<Dimension, string | null>>

// Consecutive rows usually share a repository, and `toRepositorySlug` costs more than all the other keys together.
const lastSlug = { input: '', output: '' }

function getRepositoryKey({ repo_slug }: StoredRow): string {
  if (repo_slug !== lastSlug.input) Object.assign(lastSlug, { input: repo_slug, output: toRepositorySlug(repo_slug) })
  return lastSlug.output
}

const getNumberedKey = (row: StoredRow, number: number | null): string | null =>
  number === null ? null : `${getRepositoryKey(row)}#${number}`

const getAccountKey = ({ account_id, upstream_provider }: StoredRow): string | null =>
  account_id ?? (upstream_provider ? getLegacyAccountId(upstream_provider) : null)

const wasServed = ({ status, status_code = 0, model_served }: StoredRow): boolean =>
  model_served !== null || (status !== 'refused' && status_code > 0 && status_code < 400)

/** Returns the status code, or else the cause, of each failed upstream attempt of `row`, separated by spaces. */
function getUpstreamErrors({ status, status_code, failure_reason, attempts }: StoredRow): string | null {
  if (status !== 'upstream-error' && !attempts) return null
  const errors = (attempts ?? []).flatMap(({ status_code, cause }) => (cause ? [status_code ?? cause] : []))
  const isLastAttemptListed = Boolean(attempts?.at(-1)?.cause)
  if (status === 'upstream-error' && !isLastAttemptListed) errors.push(failure_reason ?? status_code ?? 'unknown')
  return errors.join(' ') || null
}

const KEY_GETTERS: Record<Dimension, (row: StoredRow) => string | null> = {
  repo: getRepositoryKey,
  role: (row) => normalizeName(row.principal.id),
  model: (row) => (row.model_served ?? row.model_requested)?.toLowerCase() ?? null,
  policy: (row) => row.policy_id,
  account: getAccountKey,
  issue: (row) => getNumberedKey(row, row.principal.issue_number),
  pr: (row) => getNumberedKey(row, row.principal.pr_number),
  spawn: (row) => row.principal.spawn_id,
  day: (row) => row.timestamp.slice(0, 10),
  canonicalRepo: (row) => row.repo ?? null,
  storedSlug: (row) => row.repo_slug,
  requestedModel: (row) => row.model_requested ?? row.model_served,
  keyId: (row) => row.key_id ?? null,
  refusal: (row) => row.refusal_reason ?? null,
  forwardedModel: (row) => (row.status === 'refused' ? null : row.model_requested),
  servedModel: (row) => row.model_served,
  servedAccount: (row) => (wasServed(row) ? getAccountKey(row) : null),
  upstreamErrors: getUpstreamErrors,
}

export const getGroupKey = (row: StoredRow, dimension: Dimension): string | null => KEY_GETTERS[dimension](row)

export function getGroupKeys(row: StoredRow, dimensions: readonly Dimension[]): GroupKeys {
  const keys: GroupKeys = {}
  for (const dimension of dimensions) keys[dimension] = KEY_GETTERS[dimension](row)
  return keys
}

/** Pairs `dimensions` with `values` by index. */
export function toGroupKeys(dimensions: readonly Dimension[], values: readonly unknown[]): GroupKeys {
  const keys: GroupKeys = {}
  for (const [index, dimension] of dimensions.entries()) keys[dimension] = values[index] as string | null
  return keys
}
