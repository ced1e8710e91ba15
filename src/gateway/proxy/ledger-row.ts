import type { Account } from '../../protocol/account.ts'
import { LEDGER_SCHEMA_VERSION, type LedgerAttempt, type LedgerRow, type UsageItem } from '../../protocol/ledger.ts'
import { MAX_MODEL_LENGTH } from '../../protocol/model.ts'
import { toMoney } from '../../protocol/money.ts'
import { redactText } from '../../protocol/secrets.ts'
import { truncateCodePoints } from '../../protocol/text.ts'
import type { Lease } from '../keys/store.ts'
import type { RequestStart } from '../ledger/store.ts'
import { calculateCostBound } from '../pricing/estimates.ts'
import type { PriceTable } from '../pricing/price-table.ts'
import { getModelPrice } from '../pricing/price-view.ts'
import type { Attempt } from './attempt.ts'
import { calculateRequestCost, isFreeRequest, NO_COST, type RequestCost, sumCounts } from './request-cost.ts'
import type { RequestRecord } from './request-record.ts'
import { getRequestOutcome, type RequestOutcome, type TerminationReason } from './termination.ts'

const MAX_REQUEST_ID_LENGTH = 128
const MAX_STORED_ITEMS = 64
/** The time of a crash is unknown, so a request that it interrupts is assumed to have generated for this long. */
const INTERRUPTED_DURATION_MS = 20_000
const MODEL_REFUSALS: unknown[] = ['model-not-bound', 'model-not-allowed']
const CRASH_OUTCOME: RequestOutcome = { status: 'interrupted', statusCode: 502, failure: 'gateway-crashed' }

export interface RequestEnd {
  terminationReason: TerminationReason
  latencyMs: number
  /** The duration of the last attempt. */
  attemptMs: number
  /** Null if bodies are not captured. */
  isCaptureIntact: boolean | null
}

type BilledAccount = Pick<Account, 'id' | 'provider'> & Partial<Pick<Account, 'billing'>>

/** Redacts secrets in untrusted `text`, truncates it to `maxLength`, and replaces lone surrogates and NULs. */
export const sanitizeText = (text: string, maxLength: number): string =>
  truncateCodePoints(redactText(text), maxLength).replace(/\p{Cs}|\0/gu, '\ufffd')

const sanitizeModel = ({ binding }: Lease, model: string | null): string | null =>
  model === null || model === binding?.effectiveModel ? model : sanitizeText(model.trim(), MAX_MODEL_LENGTH)

/**
 * Returns the reservation for sending `record` to `account`, with the row to write if the gateway crashes.
 * @param isBodyKnown False if the body is streamed. No limit applies to such a request.
 */
export function buildRequestStart(
  record: RequestRecord,
  table: PriceTable,
  account: Account,
  isBodyKnown: boolean,
): RequestStart {
  const { lease, description, admission, startedAtMs } = record
  const summary = admission.api.createResponseSummary()
  summary.hasHiddenOutput = true
  const { provider } = account
  const inputs = { provider, summary, model: description.model, isFinal: false, elapsedMs: INTERRUPTED_DURATION_MS }
  const cost = isFreeRequest(record) ? NO_COST : calculateRequestCost(record, table, inputs)
  const row = buildRow(record, account, CRASH_OUTCOME, cost)
  if (row.cost_usd === 0) return { lease, row, reservedCost: 0n, isFree: true }
  const reservedCost = isBodyKnown ? calculateCostBound(table, provider, description, startedAtMs) : toMoney(cost.usd)
  return { lease, row, reservedCost, isFree: false }
}

export function buildLedgerRow(record: RequestRecord, table: PriceTable, end: RequestEnd): LedgerRow {
  const { lease, admission, attempt, attempts, account } = record
  const { terminationReason, isCaptureIntact } = end
  const summary = attempt?.summary ?? admission.api.createResponseSummary()
  const outcome = getRequestOutcome(terminationReason, attempt?.relay.statusCode ?? null, summary, admission.endpoint)
  const isCompleted = outcome.status === 'completed'
  // A provider starts no generation before it has the complete body.
  const hasSentBody = record.request.complete || attempt?.relay.head
  const isBillable = attempt && !attempt.isUnbilled && hasSentBody && outcome.status !== 'refused'
  const cost =
    isBillable && !isFreeRequest(record)
      ? calculateRequestCost(record, table, {
          provider: account.provider,
          summary,
          model: summary.model ?? record.description.model,
          isFinal: isCompleted || summary.hasEnded,
          elapsedMs: end.attemptMs,
        })
      : { ...NO_COST, isUsageComplete: isCompleted }
  const row = buildRow(record, account, outcome, cost)
  const requestId = attempt?.relay.head?.requestId
  row.latency_ms = Math.round(end.latencyMs * 1000) / 1000
  row.upstream_request_id = requestId ? sanitizeText(requestId, MAX_REQUEST_ID_LENGTH) : null
  row.model_served = sanitizeModel(lease, summary.model)
  row.observer_malformed_events = summary.malformedEvents
  row.body_capture_id = isCaptureIntact === null ? null : record.requestId
  row.body_capture_complete = isCaptureIntact && terminationReason.kind === 'completed'
  row.refusal_reason = terminationReason.kind === 'refused' ? terminationReason.code : null
  if (MODEL_REFUSALS.includes(row.refusal_reason) && !isKnownModel(record, table)) row.model_requested = null
  if (attempts.length > 1) row.attempts = attempts.map(toLedgerAttempt)
  if (cost.items.length > MAX_STORED_ITEMS) row.usage_complete &&= cost.isExact
  else if (needsUsageItems(cost.items))
    row.usage_items = cost.items.map((item) => ({ ...item, model: sanitizeModel(lease, item.model) as string }))
  return row
}

/** A refused `model` field can hold any text, so it is recorded only if it is a known id. */
const isKnownModel = ({ lease, description: { model }, startedAtMs }: RequestRecord, table: PriceTable): boolean =>
  model === lease.binding?.effectiveModel ||
  (model !== null && model.length <= MAX_MODEL_LENGTH && getModelPrice(table, model, startedAtMs).priced)

const needsUsageItems = (items: readonly UsageItem[]): boolean =>
  items.length > 1 || items.some((item) => item.mode ?? item.inference_geo ?? item.cache_creation_12h_input_tokens)

const toLedgerAttempt = ({ account, relay, result }: Attempt): LedgerAttempt => ({
  account_id: account.id,
  status_code: relay.statusCode,
  cause: result?.outcome.kind === 'error' ? result.outcome.cause : null,
})

/** Returns a row in which the fields that only the response determines are empty. */
function buildRow(
  record: RequestRecord,
  account: BilledAccount,
  outcome: RequestOutcome,
  cost: RequestCost,
): LedgerRow {
  const { lease } = record
  const counts = sumCounts(cost.items)
  const isFlatRate = account.billing === 'flat_rate'
  const costUsd = isFlatRate ? 0 : cost.isExact ? cost.usd : null
  const row: LedgerRow = {
    schema_version: LEDGER_SCHEMA_VERSION,
    request_id: record.requestId,
    source: 'gateway',
    key_id: lease.keyId,
    principal: lease.principal,
    repo: lease.repo ?? null,
    repo_slug: lease.repoSlug,
    repo_class: lease.repoClass,
    body_capture_policy: record.isCaptureEnabled ? 'full' : 'metadata-only',
    timestamp: record.timestamp,
    latency_ms: 0,
    status_code: outcome.statusCode,
    status: outcome.status,
    upstream_provider: account.provider,
    account_id: account.id,
    api: record.admission.api.name,
    upstream_request_id: null,
    path: record.path,
    model_requested: sanitizeModel(lease, record.description.model),
    model_served: null,
    input_tokens: counts.input_tokens,
    output_tokens: counts.output_tokens,
    cache_read_input_tokens: counts.cache_read_input_tokens,
    cache_creation_input_tokens: counts.cache_creation_input_tokens,
    cache_creation_1h_input_tokens: counts.cache_creation_1h_input_tokens,
    web_search_requests: counts.web_search_requests,
    completed: outcome.status === 'completed',
    client_aborted: outcome.status === 'client-aborted',
    observer_malformed_events: 0,
    body_capture_id: null,
    body_capture_complete: null,
    usage_complete: cost.isUsageComplete,
    cost_usd: costUsd,
    estimated_cost_usd: costUsd === null ? cost.usd : null,
    cost_unknown: costUsd === null,
    mint_decision_id: lease.binding?.mintDecisionId ?? null,
    route_decision_id: lease.binding?.routeDecisionId ?? null,
    policy_id: lease.binding?.policyId ?? null,
    policy_revision: lease.binding?.policyRevision ?? null,
    refusal_reason: null,
    failure_reason: outcome.failure,
  }
  if (isFlatRate) row.list_cost_usd = cost.usd
  return row
}
