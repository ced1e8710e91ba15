import type { IncomingHttpHeaders } from 'node:http'

/** A request and its response, as observed at the server. */
export interface Exchange {
  /** Numbers the requests of a run from 1. Timelines show it as `#id`. */
  id: number
  from: string
  /** False if the sending process died while the request was in transit. */
  wasSenderAlive: boolean
  to: string
  method: string
  url: string
  headers: IncomingHttpHeaders
  request: Buffer[]
  /** Null until the server has written the complete response. */
  status: number | null
  /** Null until the server has written the response head. */
  readonly sentStatus: number | null
  response: Buffer[]
}
