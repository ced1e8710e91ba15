import assert from 'node:assert/strict'
import type { RevokeResponse } from '../../src/protocol/mint.ts'
import { OPERATOR_TOKEN, type World } from '../../world/index.ts'
import { buildStreamResponse, SSE_EVENTS, STREAMING_REQUEST } from '../proxy/_support.ts'

export const OPERATOR_ENV = { GATEWAY_OPERATOR_TOKEN: OPERATOR_TOKEN, GATEWAY_OPERATOR_ID: 'dana' }
export const STREAM_PAUSE_MS = 20_000

/** Starts a stream on `gateway` that pauses for `STREAM_PAUSE_MS`. Resolves once the provider has begun to respond. */
export async function openPausedStream(world: World, token: string, gateway = world.gateway) {
  const { upstream, until, sleep } = world
  const requestIndex = upstream.requests.length
  upstream.answerNext(buildStreamResponse([...SSE_EVENTS.slice(0, 3), STREAM_PAUSE_MS, ...SSE_EVENTS.slice(3)]))
  const isComplete = gateway.send(token, STREAMING_REQUEST).then(
    ({ complete }) => complete,
    () => false,
  )
  await until(() => upstream.requests[requestIndex]?.state === 'answering', 10)
  await sleep(100)
  return { isComplete, getUpstreamState: () => upstream.requests[requestIndex]?.state }
}

export const sendAbort = (gateway: World['gateway'], keyId: string, token = OPERATOR_TOKEN) =>
  gateway.send(token, { method: 'DELETE', path: `/control/v1/keys/${keyId}?abort=true`, body: undefined })

export async function abortKey(gateway: World['gateway'], keyId: string, token?: string): Promise<RevokeResponse> {
  const response = await sendAbort(gateway, keyId, token)
  assert.equal(response.status, 200, response.text)
  return response.json
}

export async function listAuditedAborts(gateway: World['gateway']): Promise<string[]> {
  const { entries } = (await gateway.control('GET', '/control/v3/audit')).json
  return entries.map(({ kind, id, actor }: Record<string, string>) => `${kind} ${id} by ${actor}`)
}
