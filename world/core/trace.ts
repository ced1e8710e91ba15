import { computeSha256Hex } from '../../src/protocol/canonical.ts'

export interface TraceIds {
  /** The id of the process on `host`, if the event belongs to one. */
  processId?: number
  /** The id of the receiving process of a `message` event. */
  toProcessId?: number
  /** The id of the HTTP request that a `message` event belongs to. */
  requestId?: number
}

export interface TraceEvent extends TraceIds {
  atMs: number
  kind: 'message' | 'disk' | 'fault' | 'crash' | 'log' | 'note'
  host: string
  /** The receiving host of a `message` event. */
  to?: string
  text: string
}

export const computeTraceDigest = (trace: readonly TraceEvent[]): string => computeSha256Hex(JSON.stringify(trace))
