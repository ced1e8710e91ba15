import { type ApiRequest, type ApiResult, type ConsolePorts, callApi } from './api.ts'

/**
 * Sends requests and delivers only the result of the latest one. Aborting alone is not sufficient, because a response
 * may already be in transit. Each query and editor has its own instance, so that they cannot cancel each other's
 * requests.
 */
export function createLatestRequester<Data>(ports: ConsolePorts) {
  let abortController = new AbortController()
  let cancelTimer = () => {}
  let isInFlight = false

  function cancelRequest() {
    cancelTimer()
    abortController.abort()
    isInFlight = false
  }

  function sendRequest(request: ApiRequest, onResult: (result: ApiResult<Data>) => void) {
    cancelRequest()
    abortController = new AbortController()
    const { signal } = abortController
    isInFlight = true
    void callApi<Data>(ports, { ...request, signal }).then((result) => {
      if (signal.aborted) return
      isInFlight = false
      onResult(result)
    })
  }

  function scheduleRequest(delayMs: number, request: ApiRequest, onResult: (result: ApiResult<Data>) => void) {
    cancelRequest()
    cancelTimer = ports.clock.setTimeout(delayMs, () => sendRequest(request, onResult))
  }

  return { sendRequest, scheduleRequest, cancel: cancelRequest, isInFlight: () => isInFlight }
}
