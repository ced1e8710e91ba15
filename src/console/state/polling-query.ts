import type { RelayResponse } from '../../factory/api/wire.ts'
import type { ApiProblem, ApiResult, ConsolePorts } from './api.ts'
import { createLatestRequester } from './latest-requester.ts'
import { createStore, type Observable } from './store.ts'

export interface QuerySnapshot<Data> {
  data: Data
  readAtMs: number
}

/** A failed poll sets `status` to `unavailable`; `last` keeps the earlier data, which is displayed as stale. */
export type QueryState<Data> =
  | { status: 'idle' | 'loading'; last: null }
  | { status: 'live'; last: QuerySnapshot<Data> }
  | { status: 'unavailable'; last: QuerySnapshot<Data> | null; problem: ApiProblem }

export interface PollingQuery<Data> extends Observable<QueryState<Data>> {
  /** Polls `path` while `visible`, or stops if `path` is null. Changing `path` discards the cached data. */
  updatePolling(path: string | null, visible: boolean): void
  /** Polls immediately and ignores the responses to earlier requests. */
  refresh(): void
  /** Polls immediately, unless a request is in flight. Restarting that would also restart its timeout. */
  refreshIfIdle(): void
}

export function createPollingQuery<Data>(ports: ConsolePorts, pollIntervalMs: number): PollingQuery<Data> {
  const store = createStore<QueryState<Data>>({ status: 'idle', last: null })
  const requester = createLatestRequester<Data>(ports)
  let path: string | null = null
  let visible = false
  let lastText = ''

  function handleResult(result: ApiResult<Data>) {
    if (path !== null) requester.scheduleRequest(pollIntervalMs, { path }, handleResult)
    const { last } = store.get()
    if (!result.ok) return store.set({ status: 'unavailable', last, problem: result.problem })
    // Reuse the object if the response text is unchanged, so that tables do not re-render.
    const data = last && result.text === lastText ? last.data : result.data
    lastText = result.text
    store.set({ status: 'live', last: { data, readAtMs: ports.clock.nowMs() } })
  }

  function refreshQuery() {
    if (path !== null && visible) requester.sendRequest({ path }, handleResult)
    else requester.cancel()
  }

  function updatePolling(nextPath: string | null, nextVisible: boolean) {
    const hasPathChanged = nextPath !== path
    if (!hasPathChanged && nextVisible === visible) return
    path = nextPath
    visible = nextVisible
    refreshQuery()
    if (hasPathChanged) store.set({ status: path === null ? 'idle' : 'loading', last: null })
  }

  return {
    get: store.get,
    subscribe: store.subscribe,
    updatePolling,
    refresh: refreshQuery,
    refreshIfIdle: () => requester.isInFlight() || refreshQuery(),
  }
}

/** Returns the data only if the latest poll succeeded. Every status indicator and write control depends on this. */
export const getLiveData = <Data>(state: QueryState<Data>): Data | null =>
  state.status === 'live' ? state.last.data : null

/** Like `getLiveData` for a relayed view: also null while the factory cannot read the gateway. */
export const getLiveGatewayData = <Data>(state: QueryState<RelayResponse<Data>>): Data | null =>
  getLiveData(state)?.data ?? null
