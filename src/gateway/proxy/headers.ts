import { normalizeName } from '../../protocol/text.ts'
import { parseBearerToken } from '../../protocol/tokens.ts'

/** Hop-by-hop and credential headers, which are not forwarded in either direction. */
const STRIPPED_HEADERS = new Set([
  'connection',
  'keep-alive',
  'proxy-authenticate',
  'proxy-authorization',
  'proxy-connection',
  'te',
  'trailer',
  'transfer-encoding',
  'upgrade',
  'authorization',
  'x-api-key',
])
/**
 * Request headers that are not forwarded: those that the gateway or Node handles, that describe the client or its
 * reverse proxies, or that choose who is billed.
 */
const DROPPED_REQUEST_HEADER_PATTERN =
  /^(?:cf-|x-forwarded-|(?:host|accept-encoding|expect|cookie|forwarded|x-real-ip|cdn-loop|anthropic-(?:workspace|user-profile)-id|openai-(?:organization|project))$)/
const STANDARD_CONNECTION_PATTERN = /^(?:keep-alive|close)$/i

/** The headers of one message, parsed in one pass. The values of a repeated header are joined with commas. */
export interface ParsedHeaders {
  /** Alternating names and values, in their original letter case. */
  forwarded: string[]
  contentType: string
  contentEncoding: string
  contentLength: number | null
}

export interface ParsedRequestHeaders extends ParsedHeaders {
  /** Null if no credential header is present, or if the credential headers differ. */
  token: string | null
  isChunked: boolean
  isWebSocketUpgrade: boolean
}

export interface ParsedResponseHeaders extends ParsedHeaders {
  requestId: string | null
  retryAfter: string | null
}

export function parseRequestHeaders(rawHeaders: readonly string[]): ParsedRequestHeaders {
  const head: ParsedRequestHeaders = {
    forwarded: [],
    contentType: '',
    contentEncoding: '',
    contentLength: null,
    token: null,
    isChunked: false,
    isWebSocketUpgrade: false,
  }
  let token = ''
  let tokensMatch = true
  let connection = ''
  for (let index = 0; index < rawHeaders.length; index += 2) {
    const name = rawHeaders[index] as string
    const value = rawHeaders[index + 1] as string
    const lowerName = name.toLowerCase()
    if (!STRIPPED_HEADERS.has(lowerName)) {
      if (!DROPPED_REQUEST_HEADER_PATTERN.test(lowerName)) addForwardedHeader(head, lowerName, name, value)
    } else if (lowerName === 'connection') connection = joinHeaderValues(connection, value)
    else if (lowerName === 'transfer-encoding') head.isChunked = true
    else if (lowerName === 'upgrade') head.isWebSocketUpgrade ||= /websocket/i.test(value)
    else if ((lowerName === 'authorization' || lowerName === 'x-api-key') && value !== '') {
      const presented = lowerName === 'authorization' ? (parseBearerToken(value) ?? value) : value
      tokensMatch &&= token === '' || token === presented
      token = presented
    }
  }
  if (tokensMatch && token !== '') head.token = token
  removeConnectionHeaders(head, connection)
  return head
}

export function parseResponseHeaders(rawHeaders: readonly Buffer[]): ParsedResponseHeaders {
  const head: ParsedResponseHeaders = {
    forwarded: [],
    contentType: '',
    contentEncoding: '',
    contentLength: null,
    requestId: null,
    retryAfter: null,
  }
  let connection = ''
  for (let index = 0; index < rawHeaders.length; index += 2) {
    const name = (rawHeaders[index] as Buffer).toString('latin1')
    const value = (rawHeaders[index + 1] as Buffer).toString('latin1')
    const lowerName = name.toLowerCase()
    if (lowerName === 'request-id' || lowerName === 'x-request-id') head.requestId ??= value
    else if (lowerName === 'retry-after') head.retryAfter = value
    // Must come first: after `content-length`, Node decodes this header again and throws if it is not ASCII.
    if (lowerName === 'content-disposition') head.forwarded.unshift(name, value)
    else if (!STRIPPED_HEADERS.has(lowerName)) addForwardedHeader(head, lowerName, name, value)
    else if (lowerName === 'connection') connection = joinHeaderValues(connection, value)
  }
  removeConnectionHeaders(head, connection)
  return head
}

/**
 * Through a forward proxy, undici keeps only the last value of a repeated header unless the values are passed as an
 * array.
 */
export function groupRepeatedHeaders(forwarded: readonly string[]): Array<string | string[]> {
  const grouped: Array<string | string[]> = []
  for (let index = 0; index < forwarded.length; index += 2) {
    const value = forwarded[index + 1] as string
    let groupIndex = 0
    while (groupIndex < grouped.length && grouped[groupIndex] !== forwarded[index]) groupIndex += 2
    const existing = grouped[groupIndex + 1]
    if (existing === undefined) grouped.push(forwarded[index] as string, value)
    else if (typeof existing === 'string') grouped[groupIndex + 1] = [existing, value]
    else existing.push(value)
  }
  return grouped
}

const joinHeaderValues = (existing: string, value: string): string => (existing === '' ? value : `${existing},${value}`)

function addForwardedHeader(head: ParsedHeaders, lowerName: string, name: string, value: string): void {
  head.forwarded.push(name, value)
  if (lowerName === 'content-type') head.contentType = joinHeaderValues(head.contentType, value)
  else if (lowerName === 'content-encoding') head.contentEncoding = joinHeaderValues(head.contentEncoding, value)
  else if (lowerName === 'content-length') head.contentLength = Number(value)
}

/** Removes the additional hop-by-hop headers that `connection` lists. */
function removeConnectionHeaders(head: ParsedHeaders, connection: string): void {
  if (connection === '' || STANDARD_CONNECTION_PATTERN.test(connection)) return
  head.forwarded = omitHeaders(head.forwarded, connection.split(',').map(normalizeName))
}

/** Returns the alternating names and values of `headers`, without those named in `lowerNames`. */
export function omitHeaders(headers: readonly string[], lowerNames: readonly string[]): string[] {
  const omittedNames = new Set(lowerNames)
  return headers.filter((_, index) => !omittedNames.has((headers[index - (index % 2)] as string).toLowerCase()))
}
