import type { ApiName } from '../../protocol/api.ts'
import type { ResponseSummary } from '../metering/response-summary.ts'
import type { BodySchema, ScannedFields } from './body-schema.ts'

/** `generation` and `token-count` are the metered endpoints. Only `generation` is billed. */
export type Endpoint = 'generation' | 'token-count' | 'other'

/** The output limit of a request that gives none, or an invalid one. */
export const DEFAULT_MAX_OUTPUT_TOKENS = 128_000

/** Replaces the bytes `[start, end)` of a request body with the ASCII `text`. */
export interface BodyEdit {
  start: number
  end: number
  text: string
}

/** The fields of a request body that affect its admission and its cost. */
export interface RequestOptions {
  isStreaming: boolean
  /** Summed over all choices. */
  maxOutputTokens: number
  /** The pricing mode that the request asks for. */
  mode: string | null
  /** A mode that the provider may apply although the request does not ask for it. */
  implicitMode: string | null
  /** The name of a field that would let the request spend without being metered. */
  unsupportedField: string | null
  /** True if the request continues state that the provider holds on one account. */
  isPinnedToAccount: boolean
  /** Makes a stream report its usage. The client must not receive the event that this adds. */
  usageEdit: BodyEdit | null
}

export interface GatewayError {
  type: string
  code: string
  message: string
}

/** Everything that the proxy needs to know about one provider API. */
export interface Api {
  readonly name: ApiName
  /** The start of each request path that an account's `base_url` already includes. */
  readonly basePathPrefix: string
  /** Keyed by path, without a trailing slash. */
  readonly endpoints: ReadonlyMap<string, Endpoint>
  readonly bodySchema: BodySchema
  getRequestOptions(fields: ScannedFields): RequestOptions
  createResponseSummary(): ResponseSummary
  /** Returns the `error` envelope that this API's clients display. */
  formatError(error: GatewayError): object
}

/** Returns `value` if it is a valid output limit, and otherwise `DEFAULT_MAX_OUTPUT_TOKENS`. */
export const parseOutputLimit = (value: unknown): number =>
  Number.isSafeInteger(value) && (value as number) > 0 ? (value as number) : DEFAULT_MAX_OUTPUT_TOKENS

/** Whether `value` is present and is neither null nor false. */
export const isEnabled = (value: unknown): boolean => value != null && value !== false
