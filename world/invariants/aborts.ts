import { isGatewayHost } from '../actors/gateway.ts'
import type { InvariantContext } from './invariant.ts'
import type { IssuedKeys } from './keys.ts'
import { isDataPlane } from './wire.ts'

const MAX_ABORT_DELAY_MS = 1000
const ABORT_URL_PATTERN = /^\/control\/v1\/keys\/(\w+)\?abort=true$/

/** A reset response never ends, so one that ends long after its key was aborted was not reset. */
export function watchAborts({ context, reportViolation }: InvariantContext, keys: IssuedKeys): void {
  const aborts = new Map<string, { host: string; acknowledgedAtMs: number }>()
  // Another replica learns of an abort through the database.
  const hasDatabaseFault = () =>
    context.trace.some(({ kind, host, text }) => /fault|crash/.test(kind) && `${host} ${text}`.includes('database'))

  context.on('response', (exchange) => {
    const { to: host, url, status } = exchange
    const { elapsedMs } = context.scheduler
    const abortedKeyId = isGatewayHost(host) && status === 200 && ABORT_URL_PATTERN.exec(url)?.[1]
    if (abortedKeyId) aborts.getOrInsert(abortedKeyId, { host, acknowledgedAtMs: elapsedMs })
    if (aborts.size === 0 || !isDataPlane(exchange) || Number(status) >= 400) return

    const keyId = keys.findPresentedKey(exchange)?.keyId ?? ''
    const abort = aborts.get(keyId)
    const delayMs = elapsedMs - (abort?.acknowledgedAtMs ?? elapsedMs)
    if (delayMs > MAX_ABORT_DELAY_MS && (host === abort?.host || !hasDatabaseFault()))
      reportViolation('aborted-key-stops', `${host} completed a response ${delayMs} ms after ${keyId} was aborted`)
  })
}
