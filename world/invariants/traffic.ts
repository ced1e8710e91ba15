import { computeSha256Hex } from '../../src/protocol/canonical.ts'
import { findKeyOwners } from '../actors/secrets.ts'
import { type Exchange, parseJsonFields } from '../network/exchange.ts'
import { parseRequestBody } from '../providers/responses.ts'
import { type AccountSnapshot, watchAccounts } from './accounts.ts'
import { isBillable, isResponseFromAttempt } from './attempts.ts'
import type { InvariantContext, InvariantName } from './invariant.ts'
import type { IssuedKey, IssuedKeys } from './keys.ts'
import { getGatewayErrorCode, getUpstreamAccountId, isDataPlane } from './wire.ts'

/** A client's request to the gateway. */
interface ObservedRequest {
  key: IssuedKey | undefined
  wasRevoked: boolean
  isComplete: boolean
  rejectionCode: string | null
  snapshot: AccountSnapshot
}

/** The client requests that share a body, and the upstream attempts with that body. */
interface BodyGroup {
  sent: ObservedRequest[]
  attempts: Exchange[]
}

/** Any other 5xx error that the gateway generates may follow a failed upstream attempt. */
const UNAVAILABLE_REJECTION_CODES = [
  'gateway-busy',
  'gateway-stopping',
  'account-not-configured',
  'account-disabled',
  'storage-unavailable',
]
/** The body of an unbound key's request is streamed, so these rejections may occur after part of it was forwarded. */
const MID_UPLOAD_REJECTION_CODES = ['request-too-large', 'upload-too-slow']

function getRejectionCode(exchange: Exchange): string | null {
  const code = getGatewayErrorCode(exchange)
  return code && (Number(exchange.status) < 500 || UNAVAILABLE_REJECTION_CODES.includes(code)) ? code : null
}

const mayHaveSentBytes = ({ key, isComplete, rejectionCode }: ObservedRequest) =>
  key?.model ? isComplete && !rejectionCode : !rejectionCode || MID_UPLOAD_REJECTION_CODES.includes(rejectionCode)

/** The gateway may set `stream_options.include_usage` on a Chat request, so the digest leaves that field out. */
function computeBodyDigest({ url, request }: Exchange): string {
  if (!url.includes('/chat/completions')) return computeSha256Hex(Buffer.concat(request))
  const { stream_options, ...fields } = parseJsonFields(request)
  return computeSha256Hex(JSON.stringify([fields, { ...(stream_options as object), include_usage: undefined }]))
}

const listAccepted = ({ sent }: BodyGroup) => sent.filter(({ rejectionCode }) => !rejectionCode)
const canFailOver = ({ key }: ObservedRequest): boolean => key?.canFailOver ?? false

/**
 * Matches the requests that providers receive with those that clients sent to the gateway. Bodies are forwarded
 * unchanged, so they are the join key. Many requests share a body, so matches are counted: one authorized request
 * accounts for one billable attempt, and for one attempt on each account. Call the returned function at the end of the run.
 */
export function watchTraffic(invariantContext: InvariantContext, keys: IssuedKeys): () => void {
  const { context, reportViolation } = invariantContext
  const accounts = watchAccounts(invariantContext)
  const byBody = new Map<string, BodyGroup>()
  const requests = new Map<Exchange, ObservedRequest>()
  /** The number of upstream requests that have started, by account id. */
  const startedCounts = new Map<string, number>()

  const getBodyGroup = (exchange: Exchange) =>
    byBody.getOrInsert(computeBodyDigest(exchange), { sent: [], attempts: [] })

  function checkStartedRequests(): void {
    const senders = [...requests.values()].filter(mayHaveSentBytes)
    const allowedCount = senders.length + senders.filter(canFailOver).length * Math.max(0, startedCounts.size - 1)
    if (startedCounts.values().reduce((sum, count) => sum + count, 0) <= allowedCount) return
    const message = 'the upstream got bytes of a request that was refused, unchecked or sent before'
    reportViolation('refusal-sends-nothing', message)
  }

  function checkAttemptCount(group: BodyGroup): void {
    const accepted = listAccepted(group)
    if (!accepted.some(canFailOver)) {
      if (group.attempts.length > accepted.length)
        reportViolation(
          'refusal-sends-nothing',
          'the upstream got a request that was refused, sent twice or never made',
        )
    } else if (group.attempts.filter(isBillable).length > accepted.length)
      reportViolation('billed-at-most-once', 'a request was sent again after an attempt that may have been billed')
  }

  function checkAttempt(exchange: Exchange, accountId: string): void {
    const group = getBodyGroup(exchange)
    group.attempts.push(exchange)
    checkAttemptCount(group)

    const model = parseRequestBody(Buffer.concat(exchange.request)).model?.trim().toLowerCase() ?? null
    // Each condition further narrows the requests that can account for the attempts on `accountId`.
    const conditions: Array<[InvariantName, problem: string, (request: ObservedRequest) => boolean]> = [
      ['billed-at-most-once', 'twice', () => true],
      [
        'upstream-sees-bound-model',
        'without an authorized key',
        ({ key }) => (key ? allowsModel(key, accountId, model) : keys.isStoreEdited),
      ],
      [
        'account-is-within-lease',
        'that its lease or repository may not send there',
        ({ key, snapshot }) => !key || accounts.isAccountAllowed(snapshot, key, accountId, model),
      ],
      ['revoked-key-stays-dead', 'with a revoked key', ({ wasRevoked }) => !wasRevoked],
      [
        'disabled-account-gets-nothing',
        'after it was disabled',
        ({ snapshot }) => !accounts.isDisabledSince(snapshot, accountId),
      ],
    ]
    const attemptCount = group.attempts.filter((attempt) => getUpstreamAccountId(attempt) === accountId).length
    let candidates = listAccepted(group)
    for (const [name, problem, isSatisfied] of conditions) {
      candidates = candidates.filter(isSatisfied)
      if (candidates.length >= attemptCount) continue
      // Without failover, `checkAttemptCount` has reported a repeated attempt.
      if (name !== 'billed-at-most-once' || group.sent.some(canFailOver))
        reportViolation(name, `${accountId} received a request for ${model} ${problem}`)
      break
    }

    if (findKeyOwners(JSON.stringify(exchange.headers)).some((ownerId) => ownerId !== accountId))
      reportViolation('upstream-sees-bound-model', `${accountId} was sent another account's key`)
  }

  function checkResponseSource(exchange: Exchange, observed: ObservedRequest): void {
    // A Chat stream may have its usage chunk removed.
    const isRelayedUnchanged =
      exchange.url.startsWith('/v1/messages') && !getGatewayErrorCode({ ...exchange, status: exchange.sentStatus })
    if (!canFailOver(observed) || exchange.sentStatus === null || !isRelayedUnchanged) return
    if (!getBodyGroup(exchange).attempts.some((attempt) => isResponseFromAttempt(exchange, attempt)))
      reportViolation('response-is-from-one-attempt', `the response to #${exchange.id} is not that of any one attempt`)
  }

  context.on('request', (exchange) => {
    const accountId = getUpstreamAccountId(exchange)
    if (isDataPlane(exchange)) {
      const key = keys.findPresentedKey(exchange)
      const wasRevoked = key?.revocationState === 'acknowledged'
      requests.set(exchange, {
        key,
        wasRevoked,
        isComplete: false,
        rejectionCode: null,
        snapshot: accounts.takeSnapshot(),
      })
    } else if (accountId) {
      startedCounts.set(accountId, (startedCounts.get(accountId) ?? 0) + 1)
      checkStartedRequests()
    }
  })

  context.on('request-end', (exchange) => {
    const observed = requests.get(exchange)
    if (observed) {
      getBodyGroup(exchange).sent.push(Object.assign(observed, { isComplete: true }))
      // A bound key's request is checked after its body has arrived.
      if (observed.key?.model) observed.snapshot = accounts.takeSnapshot()
    }
    const accountId = getUpstreamAccountId(exchange)
    if (accountId) checkAttempt(exchange, accountId)
  })

  context.on('response', (exchange) => {
    const observed = requests.get(exchange)
    if (!observed) return
    checkResponseSource(exchange, observed)
    observed.rejectionCode = getRejectionCode(exchange)
    if (!observed.rejectionCode) return
    checkAttemptCount(getBodyGroup(exchange))
    checkStartedRequests()
  })

  return () => {
    for (const [exchange, observed] of requests) if (exchange.status === null) checkResponseSource(exchange, observed)
  }
}

const allowsModel = (
  { provider, model: boundModel, additionalModels }: IssuedKey,
  accountId: string,
  model: string | null,
): boolean =>
  (!accountId.startsWith('legacy-') || accountId === `legacy-${provider}`) &&
  (boundModel === null || [boundModel, ...additionalModels].includes(model as string))
