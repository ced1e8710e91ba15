import type { Readable } from 'node:stream'
import type { Dispatcher } from 'undici'
import type { Cancel } from '../../ports.ts'
import { DEFAULT_API } from '../../protocol/api.ts'
import { type ConfiguredAccount, shouldFailOver } from '../accounts/types.ts'
import { APIS } from '../apis/index.ts'
import { Attempt } from './attempt.ts'
import type { BufferedBody } from './buffered-body.ts'
import type { ProxyContext } from './context.ts'
import type { RefusalCode } from './errors.ts'
import type { Exchange } from './exchange.ts'
import { groupRepeatedHeaders, omitHeaders } from './headers.ts'
import { Reservation, type ReservationOwner } from './reservation.ts'
import type { TerminationReason } from './termination.ts'

/** `createStream` is called once, when the request is sent. A streamed body cannot be sent again. */
export type BodySource = { buffered: BufferedBody } | { buffered?: undefined; createStream(): Readable | null }

/** Sends a request upstream, and again to the next account after a failure that the provider cannot have billed. */
export class Dispatch implements ReservationOwner {
  readonly canFailOver: boolean
  readonly isBodyKnown: boolean
  readonly #context: ProxyContext
  readonly #exchange: Exchange
  readonly #body: BodySource
  readonly #reservation: Reservation

  constructor(context: ProxyContext, exchange: Exchange, body: BodySource) {
    const { lease, description } = exchange
    this.isBodyKnown = body.buffered !== undefined
    this.canFailOver = this.isBodyKnown && Boolean(lease.fallbackOn?.length) && !description.options.isPinnedToAccount
    this.#context = context
    this.#exchange = exchange
    this.#body = body
    this.#reservation = new Reservation(context, exchange, this)
  }

  startAttempt(): void {
    this.#reservation.reserveNextAccount()
  }

  onReserved(account: ConfiguredAccount, releaseSlot: Cancel): void {
    const { bodyStore, clock, dispatcher } = this.#context
    const exchange = this.#exchange
    const { lease, admission, description, response } = exchange
    const source = this.#body
    if (exchange.attempts.length === 0) {
      exchange.capture = bodyStore.startCapture(lease, exchange.requestId)
      if (exchange.capture) for (const chunk of source.buffered?.chunks ?? []) exchange.capture.write('request', chunk)
    }
    const attempt = new Attempt({
      api: admission.api,
      endpoint: admission.endpoint,
      response,
      account,
      releaseSlot,
      canFailOver: this.canFailOver,
      hasUsageEdit: description.options.usageEdit !== null,
      capture: exchange.capture,
      startedAtMonotonicMs: clock.monotonicMs(),
      onCommit: () => {
        if (exchange.state === 'dispatching') exchange.state = 'streaming'
        if (this.canFailOver) source.buffered?.release()
      },
      onEnd: (endedAttempt, terminationReason) => this.#handleAttemptEnd(endedAttempt, terminationReason),
    })
    exchange.state = 'dispatching'
    exchange.attempt = attempt
    exchange.attempts.push(attempt)
    const body = source.buffered ? source.buffered.toRequestBody(!this.canFailOver) : source.createStream()
    dispatcher.dispatch(buildDispatchOptions(exchange, account, body), attempt.relay)
  }

  /** Sends the client the last upstream response. If no attempt was made, refuses the request with `code`. */
  onRefused(code: RefusalCode, message?: string): void {
    const exchange = this.#exchange
    if (exchange.isSettled) return
    exchange.attempt = exchange.attempts.findLast(({ relay }) => relay.head) ?? exchange.attempt
    exchange.settle(exchange.attempt?.result?.terminationReason ?? { kind: 'refused', code, message })
  }

  #handleAttemptEnd(attempt: Attempt, terminationReason: TerminationReason): void {
    const exchange = this.#exchange
    const canRetry = this.canFailOver && exchange.state === 'dispatching' && attempt.isUnbilled
    const outcome = canRetry ? exchange.finishAttempt(attempt, terminationReason) : null
    if (outcome?.kind === 'error' && shouldFailOver(exchange.lease, outcome.cause)) this.startAttempt()
    else exchange.settle(terminationReason)
  }
}

function buildDispatchOptions(
  { request, admission }: Exchange,
  { target, apis: [apiName = DEFAULT_API] }: ConfiguredAccount,
  body: Buffer | Iterable<Buffer> | Readable | null,
): Dispatcher.DispatchOptions {
  const { method, url = '' } = request
  const { forwarded } = admission.head
  const { origin, basePath, gatewayHeaders, overriddenHeaderNames } = target
  const headers = groupRepeatedHeaders(
    overriddenHeaderNames.length > 0 ? omitHeaders(forwarded, overriddenHeaderNames) : forwarded,
  )
  headers.push(...gatewayHeaders)
  const { basePathPrefix } = APIS[apiName]
  const path = basePath + (url.startsWith(`${basePathPrefix}/`) ? url.slice(basePathPrefix.length) : url)
  return { origin, path, method, headers, body } as Dispatcher.DispatchOptions
}
