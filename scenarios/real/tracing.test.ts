import { createServer } from 'node:http'
import { afterAll, expect, test } from 'vitest'
import { buildMessageBody, MODEL } from '../../world/actors/requests.ts'
import { PROMPT } from '../../world/actors/secrets.ts'
import { releaseResources } from './support/hfroute.ts'
import { listenOnFreePort, startGateway, startProvider } from './support/proxy-fixture.ts'

afterAll(releaseResources)

const TRACE_ID = '4bf92f3577b34da6a3ce929d0e0e4736'
const PARENT_SPAN_ID = '00f067aa0ba902b7'

/** Decodes one protobuf message into lists of values by field number. A varint is a number, and the rest are bytes. */
function decodeMessage(bytes) {
  const fields = {}
  let offset = 0
  function readVarint() {
    for (let value = 0, scale = 1; ; scale *= 128) {
      value += (bytes[offset] & 127) * scale
      if (bytes[offset++] < 128) return value
    }
  }
  function readBytes(length) {
    offset += length
    return bytes.subarray(offset - length, offset)
  }
  while (offset < bytes.length) {
    const tag = readVarint()
    const readValue = { 0: readVarint, 1: () => readBytes(8), 2: () => readBytes(readVarint()), 5: () => readBytes(4) }[
      tag & 7
    ]
    fields[tag >> 3] = [...(fields[tag >> 3] ?? []), readValue()]
  }
  return fields
}

function decodeAttributes(keyValues) {
  return Object.fromEntries(
    keyValues.map(decodeMessage).map(({ 1: [key], 2: [value] }) => {
      const { 1: text, 2: flag, 3: integer, 4: double } = decodeMessage(value)
      return [String(key), text?.toString() ?? integer?.[0] ?? double?.[0].readDoubleLE() ?? flag[0] === 1]
    }),
  )
}

/** The field numbers are those of OTLP's `ExportTraceServiceRequest`. */
function decodeSpans(body) {
  const { 1: resource, 2: scopeSpans } = decodeMessage(decodeMessage(body)[1][0])
  return decodeMessage(scopeSpans[0])[2]
    .map(decodeMessage)
    .map((span) => ({
      service: decodeAttributes(decodeMessage(resource[0])[1])['service.name'],
      traceId: span[1][0].toString('hex'),
      parentSpanId: span[4]?.[0].toString('hex'),
      name: String(span[5][0]),
      kind: span[6][0],
      startMs: Number(span[7][0].readBigUInt64LE() / 1_000_000n),
      attributes: decodeAttributes(span[9]),
      statusCode: decodeMessage(span[15][0])[3]?.[0] ?? 0,
    }))
}

const startCollector = async (handler) => `http://127.0.0.1:${await listenOnFreePort(createServer(handler))}`

test("each request has a GenAI span that continues the caller's trace, and has no prompt or token", async () => {
  const exports = []
  const endpoint = await startCollector(async (request, response) => {
    exports.push({ url: request.url, team: request.headers['x-team'], body: Buffer.concat(await request.toArray()) })
    response.end()
  })
  const env = { OTEL_EXPORTER_OTLP_ENDPOINT: `${endpoint}/`, OTEL_EXPORTER_OTLP_HEADERS: 'x-team=platform' }
  const gateway = await startGateway(await startProvider(), env, { policy_id: 'pin', pr_number: 123 })

  const headers = {
    authorization: `Bearer ${gateway.token}`,
    'content-type': 'application/json',
    traceparent: `00-${TRACE_ID}-${PARENT_SPAN_ID}-01`,
  }
  await (
    await fetch(`${gateway.url}/v1/messages`, {
      method: 'POST',
      headers,
      body: JSON.stringify(buildMessageBody(MODEL, { stream: true })),
    })
  ).text()
  await (await gateway.sendMessage(buildMessageBody('claude-opus-4-8'))).text()
  await gateway.stop()

  const [row] = gateway.readLedgerRows()
  expect(exports[0]).toMatchObject({ url: '/v1/traces', team: 'platform' })
  expect(exports.flatMap(({ body }) => decodeSpans(body))).toMatchObject([
    {
      service: 'hfroute-gateway',
      traceId: TRACE_ID,
      parentSpanId: PARENT_SPAN_ID,
      name: `chat ${MODEL}`,
      kind: 3,
      startMs: Date.parse(row.timestamp),
      statusCode: 0,
      attributes: {
        'gen_ai.provider.name': 'anthropic',
        'gen_ai.response.model': MODEL,
        'gen_ai.usage.input_tokens': 1550,
        'gen_ai.usage.cache_read.input_tokens': 300,
        'hfroute.request_id': row.request_id,
        'hfroute.repo': 'acme/project-x',
        'hfroute.role': 'implementer',
        'hfroute.pr_number': 123,
        'hfroute.policy_id': 'pin',
        'hfroute.account_id': 'legacy-anthropic',
        'hfroute.cost_usd': 0.0089775,
        'hfroute.cost_is_estimated': false,
      },
    },
    { parentSpanId: undefined, statusCode: 2, attributes: { 'error.type': 'model-not-bound' } },
  ])
  for (const secret of [PROMPT, gateway.token]) expect(exports.some(({ body }) => body.includes(secret))).toBe(false)
})

test('a collector that never responds delays no request, and does not prevent a clean stop', async () => {
  const exportStarted = Promise.withResolvers()
  const endpoint = await startCollector(exportStarted.resolve)
  const gateway = await startGateway(await startProvider(), {
    OTEL_EXPORTER_OTLP_ENDPOINT: endpoint,
    OTEL_EXPORTER_OTLP_TIMEOUT: '2000',
  })
  await (await gateway.sendMessage()).text()
  await exportStarted.promise

  expect(await (await gateway.sendMessage()).text()).toContain('message_stop')

  expect((await gateway.stop()).code).toBe(0)
})
