import type { LedgerPrincipal, LedgerRow } from '../../protocol/ledger.ts'

type RequiredField =
  | 'timestamp'
  | 'status'
  | 'repo_slug'
  | 'policy_id'
  | 'model_requested'
  | 'model_served'
  | 'cost_usd'
  | 'input_tokens'
  | 'output_tokens'
  | 'cache_read_input_tokens'
  | 'cache_creation_input_tokens'

/**
 * A row written by any version of the gateway, or by HydraFlow. `timestamp` is in `toISOString` format, so it sorts
 * lexicographically.
 */
export type StoredRow = Pick<LedgerRow, RequiredField> & Partial<LedgerRow> & { principal: LedgerPrincipal }

/** Matches most valid results of `toISOString`, and no invalid date. */
const ISO_TIME_PATTERN = /^\d{4}-(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])T(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d\.\d{3}Z$/

const isAmount = (value: unknown): boolean =>
  typeof value === 'number' && value >= 0 && value <= Number.MAX_SAFE_INTEGER
const isOptionalAmount = (value: unknown): boolean => isAmount(value ?? 0)
const isOptionalString = (value: unknown): boolean => typeof (value ?? '') === 'string'

const hasTokenCounts = (counts: Partial<LedgerRow>): boolean =>
  isAmount(counts.input_tokens) &&
  isAmount(counts.output_tokens) &&
  isAmount(counts.cache_read_input_tokens) &&
  isAmount(counts.cache_creation_input_tokens) &&
  isOptionalAmount(counts.cache_creation_1h_input_tokens) &&
  isOptionalAmount(counts.web_search_requests)

/**
 * Parses a ledger `line`, or returns null if it is not a valid row. Validation is inline because a schema library would
 * double the duration of a scan.
 */
export function parseStoredRow(line: string): StoredRow | null {
  try {
    const row: StoredRow = JSON.parse(line)
    const { principal, timestamp } = row
    if (typeof timestamp !== 'string') return null
    // `toISOString` throws on an invalid date.
    if (!ISO_TIME_PATTERN.test(timestamp)) row.timestamp = new Date(timestamp).toISOString()
    row.policy_id ??= null
    row.model_requested ??= null
    row.model_served ??= null
    row.cost_usd ??= null
    principal.spawn_id ??= null
    principal.issue_number ??= null
    principal.pr_number ??= null
    const isRow =
      typeof row.repo_slug === 'string' &&
      typeof principal.id === 'string' &&
      isOptionalString(principal.spawn_id) &&
      isOptionalString(row.repo) &&
      isOptionalString(row.key_id) &&
      isOptionalString(row.refusal_reason) &&
      isOptionalString(row.account_id) &&
      isOptionalString(row.upstream_provider) &&
      isOptionalString(row.policy_id) &&
      isOptionalString(row.model_requested) &&
      isOptionalString(row.model_served) &&
      isOptionalAmount(principal.issue_number) &&
      isOptionalAmount(principal.pr_number) &&
      isOptionalAmount(row.cost_usd) &&
      isOptionalAmount(row.estimated_cost_usd) &&
      hasTokenCounts(row) &&
      (row.attempts ?? []).every((attempt) => isOptionalString(attempt.cause)) &&
      (row.usage_items ?? []).every(
        (item) => typeof item.model === 'string' && isAmount(item.web_search_requests) && hasTokenCounts(item),
      )
    return isRow ? row : null
  } catch {
    return null
  }
}

/** Like `parseStoredRow`, for a line of a file that may be damaged. Calls `onUnreadable` if it has other text. */
export function parseLedgerLine(text: string, onUnreadable: () => void): StoredRow | null {
  // `trim` also removes a byte order mark.
  const line = text.trim()
  if (line === '') return null
  const row = parseStoredRow(line)
  if (row) return row
  onUnreadable()
  // Rows lost in a disk failure read back as NUL bytes, including their newlines, and a valid row may follow them.
  return line.includes('\0') ? parseStoredRow(line.slice(line.lastIndexOf('\0') + 1)) : null
}
