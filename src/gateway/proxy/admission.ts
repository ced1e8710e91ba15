import { normalizeName } from '../../protocol/text.ts'
import type { RequestOptions } from '../apis/api.ts'
import type { EndpointMatch } from '../apis/index.ts'
import { getLeaseApi, type Lease } from '../keys/store.ts'
import type { RefusalCode } from './errors.ts'
import type { ParsedRequestHeaders } from './headers.ts'
import type { ScannedValues } from './scanned-values.ts'

// An upstream that honoured another charset would decode a different body from the one that was validated.
const UTF8_JSON_CONTENT_TYPE_PATTERN =
  /^application\/json[ \t]*(?:;(?:(?![ \t]*charset)[^;,]*|[ \t]*charset="?utf-?8"?[ \t]*))*$/i
// Servers differ in how many times they percent-decode, and some treat a backslash as a slash or strip a `;parameter`.
const DOT_SEGMENT_PATTERN = /[/\\]\.\.?(?:[/\\;#]|$)/
const MAX_DECODINGS = 4

const MODEL_LIST_PATH_PATTERN = /^\/v1\/models\/*$/

export interface AdmissionRequest extends EndpointMatch {
  lease: Lease
  method: string
  /** Undecoded, without the query string. */
  path: string
  head: ParsedRequestHeaders
  /** True if a binding, a limit or an account's `models` restricts the key to requests that can be metered. */
  isRestricted: boolean
}

export interface AdmissionSettings {
  isGoverned(repo: string): boolean
  maxRequestBytes: number
}

/** Runs the checks that do not need the body. Returns the refusal code, or null if the request is admitted. */
export function checkAdmission(request: AdmissionRequest, settings: AdmissionSettings): RefusalCode | null {
  const { lease, method, path, api, endpoint, head, isRestricted } = request
  if (!lease.binding && settings.isGoverned(lease.repoSlug)) return 'unbound-governed-key'
  if (head.isWebSocketUpgrade) return 'websocket-not-supported'
  if (!isRestricted) {
    if (endpoint === 'other' && canEscapeBasePath(path)) return 'invalid-request-path'
  } else if (lease.binding || method !== 'GET' || !MODEL_LIST_PATH_PATTERN.test(path)) {
    if (method !== 'POST' || endpoint === 'other') return 'unsupported-request-path'
    if (lease.binding && api.name !== getLeaseApi(lease)) return 'unsupported-request-path'
    if (head.contentEncoding !== '' || !UTF8_JSON_CONTENT_TYPE_PATTERN.test(head.contentType))
      return 'unsupported-content-type'
  }
  return (head.contentLength ?? 0) > settings.maxRequestBytes ? 'request-too-large' : null
}

/** Runs the checks of a buffered body that is valid JSON. Returns the refusal code, or null. */
export function checkBody(lease: Lease, values: ScannedValues, options: RequestOptions): RefusalCode | null {
  const { binding, additionalModels = [] } = lease
  if (values.hasInvalidModel) return binding ? 'model-not-bound' : 'model-not-allowed'
  if (binding) {
    const boundModels = [binding.effectiveModel, ...additionalModels].map(normalizeName)
    const models = [normalizeName(values.model ?? ''), ...values.additionalModels]
    if (!models.every((model) => boundModels.includes(model))) return 'model-not-bound'
  }
  return options.unsupportedField === null ? null : 'unsupported-request-field'
}

/** Returns true if any server could resolve `path` to a location outside the base URL. */
function canEscapeBasePath(path: string): boolean {
  if (!path.startsWith('/')) return true
  let decoded = path
  for (let round = 0; round < MAX_DECODINGS; round++) {
    if (DOT_SEGMENT_PATTERN.test(decoded)) return true
    const next = decoded.replace(/%([0-9a-f]{2})/gi, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16)))
    if (next === decoded) return false
    decoded = next
  }
  return true
}
