import type { Exchange } from '../network/exchange.ts'
import type { InvariantContext } from './invariant.ts'
import { getUpstreamAccountId, isDataPlane } from './wire.ts'

const TRANSITION_PATTERN =
  /^(?:(the ledger|the request journal) (cannot be written|can be written again)|gateway listening)/

/** An outage of one store on one host, with the requests that were open when it began. Those may still be forwarded. */
interface Outage {
  hostName: string
  store: string
  openRequests: Set<Exchange>
}

/** Checks that no request that arrives while a gateway reports its ledger as unwritable is forwarded during that outage. */
export function watchLedgerOutages({ context, reportViolation }: InvariantContext): void {
  const requests: Exchange[] = []
  const outagesByUpstreamRequest = new Map<Exchange, Outage[]>()
  let outages: Outage[] = []

  context.on('log', (hostName, message) => {
    const [isTransition, store, state] = TRANSITION_PATTERN.exec(message) ?? []
    if (!isTransition) return
    outages = outages.filter((outage) => outage.hostName !== hostName || (store && outage.store !== store))
    const openRequests = new Set(requests.filter(({ to, status }) => to === hostName && status === null))
    if (store && state === 'cannot be written') outages.push({ hostName, store, openRequests })
  })
  context.on('request', (exchange) => {
    if (isDataPlane(exchange)) requests.push(exchange)
    else if (outages.length > 0 && getUpstreamAccountId(exchange))
      outagesByUpstreamRequest.set(
        exchange,
        outages.filter(({ hostName }) => hostName === exchange.from),
      )
  })
  context.on('request-end', (exchange) => {
    for (const { hostName, store, openRequests } of outagesByUpstreamRequest.get(exchange) ?? []) {
      const body = Buffer.concat(exchange.request)
      const origins = requests.filter(({ to, request }) => to === hostName && body.equals(Buffer.concat(request)))
      if (origins.length > 0 && !origins.some((origin) => openRequests.has(origin)))
        reportViolation('nothing-forwarded-while-ledger-down', `a request was forwarded while ${store} was unwritable`)
    }
  })
}
