import assert from 'node:assert/strict'
import { type ClientResponse, getDefaultResponse, type SimGateway, type World } from '../../world/index.ts'
import { assertGatewayError } from '../proxy/_support.ts'

export const BOTH_STORES = ['file', 'postgres'] as const
/** Below the reservation of one default request, and above its cost. It admits one request at a time, and two in all. */
export const TIGHT_LIMIT_USD = 0.015
/** The longest time that PostgreSQL's replicas may take to record the requests of a dead one. */
export const RECOVERY_TIMEOUT_MS = 60_000

/** Starts the gateway and, on PostgreSQL, a second replica. Returns both; on the file store they are the same. */
export async function startFleet({ gateway, store }: World): Promise<[SimGateway, SimGateway]> {
  const second = store === 'postgres' ? gateway.addReplica() : gateway
  await Promise.all(gateway.replicas.map((replica) => replica.start()))
  return [gateway, second]
}

/** Enumerates `options` on the file store. On PostgreSQL, whose runs cost five times as much, the seed picks one. */
export const chooseCase = <const Option>(
  { choose, store }: World,
  label: string,
  options: readonly Option[],
): Option => (store === 'file' ? choose.each(label, options) : choose.oneOf(label, options))

/** Makes the provider take `delayMs` for every response. */
export const setProviderDelay = ({ upstream }: World, delayMs: number): void =>
  upstream.answerAll((request) => ({ ...getDefaultResponse(request), headersAfterMs: delayMs }))

/** Calls `send`, and resolves once the provider has the request, which it answers after `delayMs`. */
export async function startSlowRequest<Result>(
  { upstream, until }: World,
  delayMs: number,
  send: () => Promise<Result>,
) {
  const requestCount = upstream.requests.length
  const getResponse = (request: Parameters<typeof getDefaultResponse>[0]) => ({
    ...getDefaultResponse(request),
    headersAfterMs: request === upstream.requests[requestCount] ? delayMs : 0,
  })
  upstream.answerAll(getResponse)
  const response = send()
  response.catch(() => {})
  await until(() => upstream.requests[requestCount]?.state === 'answering', 5)
  return { response }
}

/** Tracks whether `promise` has settled. */
export function trackSettlement<Result>(promise: Promise<Result>) {
  const tracked = {
    isSettled: false,
    result: promise.finally(() => {
      tracked.isSettled = true
    }),
  }
  return tracked
}

export function assertExhausted(response: ClientResponse, messagePattern = /./): void {
  assertGatewayError(response, 402, 'budget-exhausted')
  assert.equal(response.json.error.type, 'billing_error')
  assert.match(response.json.error.message, messagePattern)
}

/** Sends requests one after another until one is refused, which must be with 402. Returns the number served. */
export async function spendUntilRefused(
  replica: SimGateway,
  token: string,
  options?: Parameters<SimGateway['send']>[1],
) {
  for (let servedCount = 0; servedCount < 100; servedCount++) {
    const response = await replica.send(token, options)
    if (response.status === 200) continue
    assertExhausted(response)
    return servedCount
  }
  assert.fail('100 requests were served')
}

export const getLedgerTotalUsd = (gateway: SimGateway): number =>
  gateway.ledger().reduce((units, row) => units + Math.round((row.cost_usd ?? row.estimated_cost_usd ?? 0) * 1e10), 0) /
  1e10

/** Sets the wall clock of every replica to the ISO `time`. */
export function setWallClock({ gateway }: World, time: string): void {
  for (const { host } of gateway.replicas) host.jumpClock(Date.parse(time) - host.nowMs())
}
