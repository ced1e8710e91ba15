import assert from 'node:assert/strict'
import { STATE_DIR, type World } from '../../world/index.ts'
import { buildStreamResponse, hasLastEvent, SSE_EVENTS, STREAMING_REQUEST } from '../proxy/_support.ts'

export const SPOOL_DIR = `${STATE_DIR}/spool`

/** Calls `startOutage` in the middle of a stream, and asserts that the stream still completes. */
export async function streamAcrossOutage(world: World, token: string, startOutage: () => void): Promise<void> {
  const { gateway, upstream, until } = world
  const requestCountBefore = upstream.requests.length
  upstream.answerNext(buildStreamResponse([...SSE_EVENTS.slice(0, 3), 1000, ...SSE_EVENTS.slice(3)]))
  const pendingResponse = gateway.send(token, STREAMING_REQUEST)
  await until(() => upstream.requests.length > requestCountBefore, 10)
  startOutage()
  assert(hasLastEvent((await pendingResponse).text), 'an open stream did not complete during the outage')
}
