import { Client } from 'undici'
import { DEFAULT_API } from '../../src/protocol/api.ts'
import { API_TRAFFIC } from './api-traffic.ts'
import type { RunningProxy } from './proxies.ts'
import { EVENT_COUNT, RESPONSE_TEXT } from './traffic.ts'

/** The request headers of the Claude CLI, without its credential. */
const CLI_HEADERS = {
  accept: 'application/json',
  'accept-encoding': 'gzip, deflate, br, zstd',
  'anthropic-beta': 'claude-code-20250219,interleaved-thinking-2025-05-14',
  'anthropic-version': '2023-06-01',
  'content-type': 'application/json',
  'user-agent': 'claude-cli/2.1.358 (external, cli)',
  'x-app': 'cli',
  'x-claude-code-session-id': '4e0c3f0e-5d1b-4c53-9a57-0f6f1f6f2a11',
}
const isUsageChunk = (event: string): boolean => event.includes('"choices":[]')
const EXPECTED_RESPONSES = Object.values(API_TRAFFIC).flatMap(({ jsonResponse, events }) =>
  [jsonResponse, events.filter((event) => !isUsageChunk(event)).join('')].map((text) => Buffer.from(text)),
)

/** Another proxy may re-serialize the JSON in `response`, but must preserve the text and the event count. */
function isComplete(response: Buffer): boolean {
  if (EXPECTED_RESPONSES.some((expected) => expected.equals(response))) return true
  const text = response.toString()
  if (text.startsWith('{')) return text.includes(JSON.stringify(RESPONSE_TEXT))
  return text.match(/^data: .*[}\]]$/gm)?.length === EVENT_COUNT
}

export const createClient = ({ url }: RunningProxy): Client =>
  new Client(url, { bodyTimeout: 60_000, headersTimeout: 60_000 })

/** Sends `body` once. Rejects unless the complete response arrives with status 200. */
export function sendRequest(
  client: Client,
  { headers, api = DEFAULT_API }: RunningProxy,
  body: Buffer,
  onFirstByte = () => {},
): Promise<void> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = []
    let status = 0
    client.dispatch(
      { method: 'POST', path: API_TRAFFIC[api].path, headers: { ...CLI_HEADERS, ...headers }, body },
      {
        onRequestStart() {},
        onResponseStart(_controller, statusCode) {
          status = statusCode
        },
        onResponseData(_controller, chunk) {
          if (chunks.push(chunk) === 1) onFirstByte()
        },
        onResponseEnd() {
          const response = Buffer.concat(chunks)
          if (status === 200 && isComplete(response)) resolve()
          else
            reject(
              new Error(
                `expected a complete response with status 200, got status ${status}: ${response.subarray(0, 300)}`,
              ),
            )
        },
        onResponseError: (_controller, error) => reject(error),
      },
    )
  })
}

export interface LoadOptions {
  bodies: Buffer[]
  connections: number
  /** Connections start evenly over this duration, so that their paced events are not synchronized. */
  rampMs?: number
}

/**
 * Sends requests on every connection while `shouldContinue(startedCount)` is true. Returns each request's latency in
 * ms.
 */
export async function generateLoad(
  target: RunningProxy,
  load: LoadOptions,
  shouldContinue: (startedCount: number) => boolean,
): Promise<number[]> {
  const latenciesMs: number[] = []
  let startedCount = 0
  const runWorker = async (_: unknown, index: number) => {
    await new Promise((resolve) => setTimeout(resolve, ((load.rampMs ?? 0) * index) / load.connections))
    const client = createClient(target)
    while (shouldContinue(startedCount)) {
      const startMs = performance.now()
      await sendRequest(client, target, load.bodies[startedCount++ % load.bodies.length] as Buffer)
      latenciesMs.push(performance.now() - startMs)
    }
    await client.close()
  }
  await Promise.all(Array.from({ length: load.connections }, runWorker))
  return latenciesMs
}

export function generateTimedLoad(target: RunningProxy, load: LoadOptions, seconds: number): Promise<number[]> {
  const endMs = performance.now() + seconds * 1000
  return generateLoad(target, load, () => performance.now() < endMs)
}

export const computeQuantile = (values: number[], fraction: number): number =>
  values.toSorted((left, right) => left - right)[Math.floor((values.length - 1) * fraction)] ?? Number.NaN
