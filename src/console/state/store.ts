/** An observable value, with the interface that React's `useSyncExternalStore` takes. */
export interface Observable<State> {
  get(): State
  subscribe(listener: () => void): () => void
}

export function createStore<State>(initial: State): Observable<State> & { set(next: State): void } {
  let state = initial
  const listeners = new Set<() => void>()
  return {
    get: () => state,
    subscribe(listener) {
      listeners.add(listener)
      return () => listeners.delete(listener)
    },
    set(next) {
      if (next === state) return
      state = next
      for (const listener of [...listeners]) listener()
    },
  }
}
