import assert from 'node:assert/strict'
import type { LedgerRow } from '../../src/protocol/ledger.ts'
import {
  buildMessageBody,
  buildMessageEvents,
  type ClientResponse,
  EVENT_STREAM_HEADERS,
  MODEL,
  type MockResponse,
  type World,
} from '../../world/index.ts'

export const SSE_EVENTS = buildMessageEvents(MODEL)
export const STREAMING_REQUEST = { body: buildMessageBody(MODEL, { stream: true }) }
export const REQUEST_BODY = JSON.stringify(buildMessageBody())
export const JSON_HEADERS = { 'content-type': 'application/json' }
/** Cost of the mock upstream's default response. */
export const COST_USD = 0.0089775
/** The part of `COST_USD` that `message_start` reports. */
export const INPUT_COST_USD = 0.0038775

export const buildStreamResponse = (body: MockResponse['body'], overrides: MockResponse = {}): MockResponse => ({
  headers: EVENT_STREAM_HEADERS,
  body,
  ...overrides,
})

/**
 * Whether `text` contains a complete `message_stop` event. An SSE client discards an event that lacks its terminating
 * blank line, even if the event name has arrived.
 */
export const hasLastEvent = (text: string): boolean => /message_stop.*\n\n/s.test(text)

export const mintBoundOrUnboundKey = ({ choose, gateway }: World) =>
  choose.each('key', ['bound', 'unbound']) === 'bound' ? gateway.boundKey() : gateway.unboundKey()

/** Returns a valid request body of exactly `sizeBytes` bytes. */
export function buildPaddedBody(sizeBytes: number): string {
  const serializeWithPadding = (padding: string) => JSON.stringify(buildMessageBody(MODEL, { system: padding }))
  return serializeWithPadding('x'.repeat(sizeBytes - serializeWithPadding('').length))
}

/** Asserts that `response` is a gateway-generated error with `status` and `code`, in Anthropic's error envelope. */
export function assertGatewayError(
  response: ClientResponse,
  status: number,
  code: string,
  retryMode: 'final' | 'retry' = 'final',
): void {
  assert.deepEqual([response.status, response.json?.detail], [status, code])
  assert.equal(response.json.type, 'error')
  assert.match(response.json.error.type, /^[a-z_]+$/)
  assert(response.json.error.message.startsWith(code))
  assert.equal(response.headers['x-should-retry'], retryMode === 'final' ? 'false' : undefined)
  assert.equal(response.headers['retry-after'] === '0', retryMode === 'final')
  assert.equal(response.json.error.details.error_code, code)
}

export function assertLedgerRow(row: LedgerRow | undefined, expected: Partial<LedgerRow>): void {
  assert(row, 'the request has no ledger row')
  const fields = Object.keys(expected) as Array<keyof LedgerRow>
  assert.deepEqual(Object.fromEntries(fields.map((field) => [field, row[field]])), expected)
}
