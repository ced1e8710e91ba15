import { type ApiRequest, type ApiResult, type ConsolePorts, callApi, isUnauthorized } from './api.ts'
import { createStore } from './store.ts'

/**
 * `refused`: the factory returned 401 for the last token. `malformed`: the input is not a syntactically valid token.
 */
export type TokenState = 'none' | 'held' | 'refused' | 'malformed'

export type Operator = ReturnType<typeof createOperator>

/** Keeps the operator token in a closure. It is exposed only in the `authorization` header of a write. */
export function createOperator(ports: ConsolePorts) {
  const store = createStore<TokenState>('none')
  let token = ''

  function storeToken(nextToken: string, state: TokenState) {
    token = nextToken
    store.set(state)
  }

  return {
    get: store.get,
    subscribe: store.subscribe,
    /** Accepts the token, or the complete `export` line that `hfroute init` prints. */
    setToken(input: string) {
      const parsedToken = input
        .trim()
        .replace(/^(?:export\s+)?HYDRAFLOW_OPERATOR_TOKEN=/, '')
        .replace(/^(["'])(.*)\1$/, '$2')
      if (/^[ -~]+$/.test(parsedToken)) storeToken(parsedToken, 'held')
      else storeToken('', 'malformed')
    },
    clearToken: () => storeToken('', 'none'),
    async sendWriteRequest<Data>(request: ApiRequest): Promise<ApiResult<Data>> {
      const sentToken = token
      const result = await callApi<Data>(ports, { ...request, token: sentToken })
      if (!result.ok && isUnauthorized(result.problem) && token === sentToken) storeToken('', 'refused')
      return result
    },
  }
}
