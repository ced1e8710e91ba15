import type { Clock } from '../../../ports.ts'
import { mergeIntervals, type SegmentStore } from '../../reports/segments.ts'
import type { Database } from './database.ts'
import { BUCKET_SPANS_MINUTES } from './migrations/v2-rollups.ts'

const MINUTE_MS = 60_000
/** Scanning fewer rows than this is cheaper than storing their rollups. */
const MIN_CACHED_ROWS = 100
/** Exceeds the minute of any valid date. */
const MAX_MINUTE = 2 ** 40

const INDEX_STATEMENT = { name: 'index-ledger', text: 'select hfroute_index_ledger() as is_complete' }
const LIST_STATEMENT = {
  name: 'list-buckets',
  text: `select start::float8, version::text, change_count::float8 from hfroute_ledger_buckets
    where span = $1 and start >= $2 and start < $3 order by hfroute_ledger_buckets.start`,
}
const READ_STATEMENT = {
  name: 'read-rollups',
  text: `select start::float8, layout_index, content from hfroute_rollups
    where price_fingerprint = $1 and layout_index = any($2) and span = $3 and start = any($4)`,
}
const WRITE_STATEMENT = {
  name: 'write-rollups',
  text: `insert into hfroute_rollups select $1, position - 1, $2, $3, content
    from json_array_elements_text($4) with ordinality as contents(content, position)
    on conflict (price_fingerprint, layout_index, span, start) do update set content = excluded.content, written_at = now()`,
}
const SCAN_STATEMENT = {
  name: 'scan-rows',
  text: `select line from unnest($1::bigint[], $2::bigint[]) as intervals(start_minute, end_minute)
    join hfroute_ledger on started_at >= to_timestamp(start_minute * 60) and started_at < to_timestamp(end_minute * 60)`,
}

/**
 * A segment is a time bucket. Its version is read before its rows, so a rollup that misses a concurrent change is
 * outdated as soon as that change is indexed. Replicas therefore share rollups without locks.
 */
export async function openPostgresSegmentStore(
  { database, clock }: { database: Database; clock: Clock },
  priceFingerprint: string,
  signal: AbortSignal,
): Promise<SegmentStore> {
  for (let isComplete = false; !isComplete; ) {
    signal.throwIfAborted()
    const [row] = await database.query<{ is_complete: boolean }>(INDEX_STATEMENT)
    isComplete = row?.is_complete ?? false
  }
  const currentMinute = Math.floor(clock.nowMs() / MINUTE_MS)

  return {
    async listSegments(parent, { since, until }) {
      const span = BUCKET_SPANS_MINUTES[parent ? BUCKET_SPANS_MINUTES.indexOf(parent.span) + 1 : 0] ?? 1
      const minStart = since ? Math.floor(Date.parse(since) / MINUTE_MS) - span + 1 : -MAX_MINUTE
      const maxStart = until ? Math.ceil(Date.parse(until) / MINUTE_MS) : MAX_MINUTE
      const buckets = await database.query<{ start: number; version: string; change_count: number }>(
        LIST_STATEMENT,
        span,
        Math.max(minStart, parent?.start ?? -MAX_MINUTE),
        Math.min(maxStart, parent ? parent.start + parent.span : MAX_MINUTE),
      )
      return buckets.map(({ start, version, change_count }) => {
        const isLarge = change_count >= MIN_CACHED_ROWS
        return {
          start,
          span,
          version,
          isCacheable: isLarge && start + span <= currentMinute,
          hasChildren: isLarge && span > 1,
        }
      })
    },

    async readRollups(segments, layoutIndexes) {
      const rows = await database.query<{ start: number; layout_index: number; content: string }>(
        READ_STATEMENT,
        priceFingerprint,
        layoutIndexes,
        segments[0]?.span,
        segments.map(({ start }) => start),
      )
      const contents = new Map(rows.map(({ start, layout_index, content }) => [`${start} ${layout_index}`, content]))
      return segments.map(({ start }) => layoutIndexes.map((layoutIndex) => contents.get(`${start} ${layoutIndex}`)))
    },

    async writeRollups({ span, start }, contents) {
      await database.query(WRITE_STATEMENT, priceFingerprint, span, start, JSON.stringify(contents))
    },

    scanLines(segments, onLine) {
      const intervals = mergeIntervals(segments)
      const values = [intervals.map(([start]) => start), intervals.map(([, end]) => end)]
      return database.streamRows<{ line: string }>(SCAN_STATEMENT, values, ({ line }) => onLine(line), signal)
    },

    async [Symbol.asyncDispose]() {},
  }
}
