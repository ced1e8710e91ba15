/** Both bounds are in `toISOString` format. `until` is exclusive. */
export interface TimeRange {
  since?: string | undefined
  until?: string | undefined
}

/**
 * A node of a tree that partitions the ledger's rows. `start` and `span` count bytes in the file store, and minutes in
 * PostgreSQL.
 */
export interface Segment {
  start: number
  span: number
  /** Changes whenever the segment's rows change. */
  version: string
  /** True if the segment is large enough, and changes rarely enough, for its rollups to be stored. */
  isCacheable: boolean
  /** False if the segment can only be scanned. */
  hasChildren: boolean
}

/** One operation's access to a ledger and its stored rollups. */
export interface SegmentStore extends AsyncDisposable {
  /** Lists the children of `parent`, or the roots, in order. May omit those without a row in `range`. */
  listSegments(parent: Segment | null, range: TimeRange): Promise<Segment[]>
  /** Returns the stored text for each of `segments` and `layoutIndexes`, unverified, or undefined if there is none. */
  readRollups(segments: Segment[], layoutIndexes: number[]): Promise<Array<Array<string | undefined>>>
  /** @param contents One per layout. They need not be durable. */
  writeRollups(segment: Segment, contents: string[]): Promise<void>
  scanLines(segments: Segment[], onLine: (line: string) => void): Promise<void>
}

/** @param signal Ends the store's scans and backfills. */
export type OpenSegmentStore = (priceFingerprint: string, signal: AbortSignal) => Promise<SegmentStore>

/** Returns the `[start, end)` intervals that `segments` cover, with adjacent ones merged. */
export function mergeIntervals(segments: readonly Segment[]): Array<[start: number, end: number]> {
  const intervals: Array<[number, number]> = []
  for (const { start, span } of segments) {
    const last = intervals.at(-1)
    if (last?.[1] === start) last[1] += span
    else intervals.push([start, start + span])
  }
  return intervals
}
