import { compareStrings } from '../../protocol/text.ts'
import type {
  ActiveRoutesView,
  InFlightView,
  LeaseView,
  RecentRoutesView,
  RecentRouteView,
} from '../../protocol/views.ts'
import { buildApiPath } from './api.ts'
import { getLiveGatewayData } from './polling-query.ts'
import type { Queries } from './queries.ts'
import type { UrlState } from './url-state.ts'

export type RequestRow = InFlightView | RecentRouteView
export type TrafficRow = LeaseView | RequestRow

/** The selected agent or request. It is retained after its row has left the polled lists. */
export interface SelectedTraffic {
  id: string
  /** For an agent that had ended before it was selected, this is its newest request. */
  row: TrafficRow
  /** True if the gateway's complete list of leases or in-flight requests does not have it. */
  hasEnded: boolean
}

/** Joins the in-flight and the finished requests, newest first, so that a request keeps its row when it finishes. */
export function listRequests(active: ActiveRoutesView, recent: RecentRoutesView, keyId?: string): RequestRow[] {
  const finishedIds = new Set(recent.routes.map(({ request_id }) => request_id))
  const inFlight = active.in_flight.filter(
    ({ request_id, key_id }) => !finishedIds.has(request_id) && (keyId ?? key_id) === key_id,
  )
  return [...inFlight, ...recent.routes].sort(
    (left, right) =>
      compareStrings(right.started_at, left.started_at) || compareStrings(right.request_id, left.request_id),
  )
}

export function findSelectedTraffic(
  queries: Queries,
  { view, selection: id }: UrlState,
  previous: SelectedTraffic | null,
): SelectedTraffic | null {
  if (id === null || (view !== 'agents' && view !== 'live')) return null
  const active = getLiveGatewayData(queries.active.get())
  const retained = previous?.id === id ? previous : null
  if (!active) return retained

  const isAgent = view === 'agents'
  const activeRow = isAgent
    ? active.leases.find(({ key_id }) => key_id === id)
    : active.in_flight.find(({ request_id }) => request_id === id)
  const finishedRow = isAgent
    ? getLiveGatewayData(queries.agentRequests.get())?.routes.find(({ key_id }) => key_id === id)
    : getLiveGatewayData(queries.recent.get())?.routes.find(({ request_id }) => request_id === id)
  const row = isAgent ? (activeRow ?? retained?.row ?? finishedRow) : (finishedRow ?? activeRow ?? retained?.row)
  const isListComplete = isAgent
    ? active.leases.length === active.lease_count
    : active.in_flight.length === active.in_flight_count
  return row ? { id, row, hasEnded: !activeRow && isListComplete } : null
}

/**
 * Returns the API path of the shadow record behind `row`: by its decision for a bound key, else by its spawn. Undefined
 * if `row` has neither.
 */
export function getDecisionPath(row: TrafficRow | undefined): string | undefined {
  const id = row?.route_decision_id ?? row?.spawn_id
  if (!row || !id) return undefined
  const route = row.route_decision_id ? 'decisions' : 'spawns'
  return buildApiPath(`shadow/${route}/${encodeURIComponent(id)}`, { repo: row.repo_slug })
}
