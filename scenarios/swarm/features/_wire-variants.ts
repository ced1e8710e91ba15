import { brotliCompressSync, gzipSync } from 'node:zlib'
import {
  buildMessageEvents,
  buildMessageResponse,
  EVENT_STREAM_HEADERS,
  MODEL,
  type MockResponse,
} from '../../../world/index.ts'

export interface RequestVariant {
  /** The JSON members that follow `max_tokens`. */
  members: string
  wrapBody?: (body: string) => string
  path?: string
  headers?: Record<string, string>
  /** The refusal for a bound key. */
  refusal?: string
  /** The refusal for an unbound key. Without it, a request that has a `refusal` is sent only with a bound key. */
  unboundRefusal?: string
}

const MODEL_MEMBER = `"model":"${MODEL}"`
const OTHER_MODEL_MEMBER = '"model":"claude-opus-4-8"'

export const REQUEST_VARIANTS = {
  plain: { members: MODEL_MEMBER },
  'odd spacing': { members: `\n"n" : 1.0e0 ,"text":"한\\ud83d\\"model\\":", "model" :\t"${MODEL}" ` },
  'escaped key': { members: `"mod\\u0065l":"${MODEL}"` },
  large: { members: `"system":"${'text \\n\\\\'.repeat(9000)}",${MODEL_MEMBER}` },
  'other model': { members: OTHER_MODEL_MEMBER, refusal: 'model-not-bound' },
  'model with a suffix': { members: `"model":"${MODEL}-x"`, refusal: 'model-not-bound' },
  'other model in a tool': { members: `${MODEL_MEMBER},"tools":[{${OTHER_MODEL_MEMBER}}]`, refusal: 'model-not-bound' },
  'repeated model': { members: `${MODEL_MEMBER},${OTHER_MODEL_MEMBER}`, refusal: 'duplicate-json-key' },
  'repeated escaped model': { members: `${MODEL_MEMBER},"mod\\u0065l":"x"`, refusal: 'duplicate-json-key' },
  'only a nested model': { members: `"metadata":{${MODEL_MEMBER}}`, refusal: 'missing-model-key' },
  'second document': { members: MODEL_MEMBER, wrapBody: (body) => `${body}{}`, refusal: 'body-not-json-object' },
  truncated: { members: MODEL_MEMBER, wrapBody: (body) => body.slice(0, -1), refusal: 'body-not-json-object' },
  'too deep': { members: `${MODEL_MEMBER},"a":${'['.repeat(600)}${']'.repeat(600)}`, refusal: 'json-too-deep' },
  compressed: { members: MODEL_MEMBER, headers: { 'content-encoding': 'gzip' }, refusal: 'unsupported-content-type' },
  batch: { members: MODEL_MEMBER, path: '/v1/messages/batches', refusal: 'unsupported-request-path' },
  'dot segment': {
    members: MODEL_MEMBER,
    path: '/v1/%2e%2e/v1/messages',
    refusal: 'unsupported-request-path',
    unboundRefusal: 'invalid-request-path',
  },
} satisfies Record<string, RequestVariant>

const JSON_HEADERS = { 'content-type': 'application/json' }
const EVENTS = buildMessageEvents(MODEL)
const MESSAGE_TEXT = JSON.stringify(buildMessageResponse(MODEL))
const LONG_EVENTS = EVENTS.toSpliced(2, 0, (EVENTS[2] as string).replace('Hello', 'x'.repeat(200_000)))

/** Each is a complete response with `DEFAULT_USAGE`. */
export const RESPONSE_VARIANTS = {
  json: { headers: JSON_HEADERS, body: [MESSAGE_TEXT] },
  'sized json': { headers: { ...JSON_HEADERS, 'content-length': `${MESSAGE_TEXT.length}` }, body: [MESSAGE_TEXT] },
  gzip: { headers: { ...JSON_HEADERS, 'content-encoding': 'gzip' }, body: [gzipSync(MESSAGE_TEXT)] },
  brotli: { headers: { ...JSON_HEADERS, 'content-encoding': 'br' }, body: [brotliCompressSync(MESSAGE_TEXT)] },
  stream: { headers: EVENT_STREAM_HEADERS, body: EVENTS.flatMap((event) => [event, 3]) },
  'CRLF stream': { headers: EVENT_STREAM_HEADERS, body: EVENTS.map((event) => event.replaceAll('\n', '\r\n')) },
  'mislabelled stream': { headers: { 'content-type': 'text/plain' }, body: EVENTS },
  'long stream': { headers: EVENT_STREAM_HEADERS, body: LONG_EVENTS },
} satisfies Record<string, MockResponse>

export const getResponseBytes = ({ body = [] }: MockResponse): Buffer =>
  Buffer.concat(body.flatMap((part) => (typeof part === 'number' ? [] : Buffer.from(part))))

/** The gateway must not forward these. */
export const DROPPED_HEADERS = {
  cookie: 'a=1',
  'x-forwarded-for': '10.0.0.1',
  'anthropic-workspace-id': 'other',
  'proxy-authorization': 'Basic eA==',
  te: 'trailers',
}
