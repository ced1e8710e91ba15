import { withTimeout } from '../io/time.ts'
import type { Ports, SpanExporter, SpanRecord } from '../ports.ts'
import { getErrorCode } from '../protocol/failure.ts'
import type { LedgerRow } from '../protocol/ledger.ts'
import type { GatewaySettings } from './settings.ts'

const FLUSH_TIMEOUT_MS = 2000

/** Returns the value of `error.type`, or undefined for a request that completed. */
const getErrorType = ({ status, status_code, refusal_reason, failure_reason }: LedgerRow): string | undefined =>
  status === 'completed'
    ? undefined
    : (refusal_reason ?? failure_reason ?? (status === 'upstream-error' ? String(status_code) : status))

/** Describes `row` by OpenTelemetry's GenAI conventions. A row has no prompt or token, so neither has the span. */
export function buildRequestSpan(row: LedgerRow, parentHeaders: SpanRecord['parentHeaders']): SpanRecord {
  const operation = /\/(?:count|input)_tokens$/.test(row.path) ? 'count_tokens' : 'chat'
  const startMs = Date.parse(row.timestamp)
  const errorType = getErrorType(row)
  const attributes = {
    'gen_ai.operation.name': operation,
    'gen_ai.provider.name': row.upstream_provider,
    'gen_ai.request.model': row.model_requested,
    'gen_ai.response.model': row.model_served,
    // Unlike the ledger's count, this one includes the cache.
    'gen_ai.usage.input_tokens': row.input_tokens + row.cache_read_input_tokens + row.cache_creation_input_tokens,
    'gen_ai.usage.output_tokens': row.output_tokens,
    'gen_ai.usage.cache_read.input_tokens': row.cache_read_input_tokens,
    'gen_ai.usage.cache_write.input_tokens': row.cache_creation_input_tokens,
    'error.type': errorType,
    'http.response.status_code': row.status_code,
    'url.path': row.path,
    'hfroute.request_id': row.request_id,
    'hfroute.key_id': row.key_id,
    'hfroute.repo': row.repo ?? row.repo_slug,
    'hfroute.role': row.principal.id,
    'hfroute.spawn_id': row.principal.spawn_id,
    'hfroute.issue_number': row.principal.issue_number,
    'hfroute.pr_number': row.principal.pr_number,
    'hfroute.policy_id': row.policy_id,
    'hfroute.account_id': row.account_id,
    'hfroute.attempt_count': row.attempts?.length,
    'hfroute.cost_usd': row.cost_usd ?? row.estimated_cost_usd,
    'hfroute.cost_is_estimated': row.cost_usd === null,
  }
  return {
    name: row.model_requested ? `${operation} ${row.model_requested}` : operation,
    startMs,
    endMs: startMs + row.latency_ms,
    attributes: Object.fromEntries(Object.entries(attributes).map(([name, value]) => [name, value ?? undefined])),
    isError: errorType !== undefined,
    parentHeaders,
  }
}

/**
 * Returns null unless the environment asks for traces. The `OTEL_*` variables are often set for a whole machine, so an
 * unusable value disables tracing with a warning, and does not prevent the start.
 */
export async function openTracing(
  { network, clock, log }: Ports,
  { getVariable }: Pick<GatewaySettings, 'getVariable'>,
): Promise<SpanExporter | null> {
  const readVariable = (name: string) => getVariable(`OTEL_${name}`)?.trim() || undefined
  const baseUrl = readVariable('EXPORTER_OTLP_ENDPOINT')?.replace(/\/+$/, '')
  const url = readVariable('EXPORTER_OTLP_TRACES_ENDPOINT') ?? (baseUrl && `${baseUrl}/v1/traces`)
  const isDisabled =
    readVariable('SDK_DISABLED')?.toLowerCase() === 'true' || readVariable('TRACES_EXPORTER') === 'none'
  if (!url || isDisabled || !network.openSpanExporter) return null
  const protocol = readVariable('EXPORTER_OTLP_TRACES_PROTOCOL') ?? readVariable('EXPORTER_OTLP_PROTOCOL')
  if (protocol === 'grpc' || !/^https?:$/.test(URL.parse(url)?.protocol ?? '')) {
    log.warn({}, 'tracing is off: OTEL_EXPORTER_OTLP_ENDPOINT must be an http or https URL, and the protocol not grpc')
    return null
  }
  const exporter = await network.openSpanExporter(url)
  const logFailure = (error: unknown) => log.warn({ code: getErrorCode(error) }, 'the last spans were not exported')
  return {
    exportSpan: exporter.exportSpan,
    close: async () => void (await withTimeout(clock, FLUSH_TIMEOUT_MS, exporter.close().catch(logFailure))),
  }
}
