import type { PollingQuery, QueryState } from './polling-query.ts'

/** Whether each server is reachable, according to one query. A field is undefined if the query does not determine it. */
interface SourceStates {
  isFactoryReachable?: boolean
  gatewayState?: string
}

function getSourceStates(state: QueryState<unknown>): SourceStates {
  if (state.status === 'unavailable') return { isFactoryReachable: state.problem.kind !== 'lost' }
  if (state.status !== 'live') return {}
  const data = state.last.data as { source_state?: string; gateway?: { source_state: string } }
  return { isFactoryReachable: true, gatewayState: (data.gateway ?? data).source_state }
}

const areStatesInconsistent = (left: SourceStates, right: SourceStates): boolean =>
  (['isFactoryReachable', 'gatewayState'] as const).some(
    (field) => left[field] !== undefined && right[field] !== undefined && left[field] !== right[field],
  )

/**
 * When a query observes that a server has stopped or started, refreshes the queries that still report otherwise, so that
 * the whole page changes together whatever their poll intervals. A repeated observation triggers nothing.
 */
export function syncSourceStates(queries: Array<PollingQuery<unknown>>): void {
  for (const query of queries) {
    let previousKey = '{}'
    query.subscribe(() => {
      const observed = getSourceStates(query.get())
      const key = JSON.stringify(observed)
      if (key === previousKey) return
      previousKey = key
      for (const other of queries)
        if (areStatesInconsistent(observed, getSourceStates(other.get()))) other.refreshIfIdle()
    })
  }
}
