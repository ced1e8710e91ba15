import { yieldToEventLoop } from '../../io/time.ts'
import type { Clock } from '../../ports.ts'
import { parseLedgerLine, type StoredRow } from '../ledger/stored-row.ts'
import type { PriceTable } from '../pricing/price-table.ts'
import { getRowCost } from '../pricing/row-cost.ts'
import { type Dimension, getGroupKeys } from './dimensions.ts'
import {
  decodeRollup,
  encodeRollup,
  type GroupConsumer,
  GroupTable,
  type Layout,
  MAX_ROLLUP_GROUPS,
  type Rollup,
  type RollupHeader,
} from './rollup.ts'
import type { Segment, SegmentStore, TimeRange } from './segments.ts'
import { getRowSums } from './sums.ts'

export interface RollupTreeOptions {
  store: SegmentStore
  layouts: readonly Layout[]
  prices: PriceTable
  clock: Clock
  signal: AbortSignal
  /** Called if a rollup cannot be stored. If it returns, the operation continues with the copy in memory. */
  onWriteError(error: unknown): void
}

export type RollupTree = ReturnType<typeof createRollupTree>

/** Sorts after every timestamp. */
const END_OF_TIME = '~'

/** Reads a ledger through its rollups, and computes and stores each one that is missing, damaged or outdated. */
export function createRollupTree({ store, layouts, prices, clock, signal, onWriteError }: RollupTreeOptions) {
  const allDimensions = [...new Set(layouts.flat())]
  const allLayoutIndexes = [...layouts.keys()]
  const getIdentity = ({ start, span, version }: Segment) => `${start} ${span} ${version} ${prices.fingerprint}`

  async function yieldUnlessAborted(): Promise<void> {
    await yieldToEventLoop(clock)
    signal.throwIfAborted()
  }

  /** Returns the number of unreadable lines. */
  async function scanRows(segments: Segment[], onRow: (row: StoredRow) => void): Promise<number> {
    let unreadableRows = 0
    const countUnreadableRow = () => unreadableRows++
    if (segments.length === 0) return 0
    await store.scanLines(segments, (line) => {
      const row = parseLedgerLine(line, countUnreadableRow)
      if (row) onRow(row)
    })
    return unreadableRows
  }

  /** Decodes `contents`, which has an element for each of `layoutIndexes`, or rebuilds them if any is invalid. */
  async function loadRollups(segment: Segment, layoutIndexes: number[], contents?: Array<string | undefined>) {
    const decodeStoredRollup = (content: string | undefined, layoutIndex: number) =>
      decodeRollup(getIdentity(segment), layouts[layoutIndex] ?? [], content)
    const stored = layoutIndexes.map((layoutIndex, index) => decodeStoredRollup(contents?.[index], layoutIndex))
    if (stored.every((rollup) => rollup !== null)) return stored
    const rebuilt = await buildRollups(segment)
    await store.writeRollups(segment, rebuilt).catch(onWriteError)
    return layoutIndexes.map((layoutIndex) => decodeStoredRollup(rebuilt[layoutIndex], layoutIndex) as Rollup)
  }

  async function buildRollups(segment: Segment): Promise<string[]> {
    const header: RollupHeader = { oldest: END_OF_TIME, newest: '', unreadableRows: 0 }
    const tables: Array<GroupTable | null> = layouts.map((layout) => new GroupTable(layout))
    function includeTimes(oldest: string, newest: string): void {
      if (oldest < header.oldest) header.oldest = oldest
      if (newest > header.newest) header.newest = newest
    }
    async function mergeGroups(layoutIndex: number, forEachGroup: Rollup['forEachGroup']): Promise<void> {
      const table = tables[layoutIndex]
      if (!table) return
      forEachGroup?.(table.add)
      if (!forEachGroup || table.size > MAX_ROLLUP_GROUPS) tables[layoutIndex] = null
      await yieldUnlessAborted()
    }

    const children = segment.hasChildren ? await store.listSegments(segment, {}) : []
    for (const child of children.filter(({ isCacheable }) => isCacheable)) {
      const [contents] = await store.readRollups([child], allLayoutIndexes)
      for (const [layoutIndex, rollup] of (await loadRollups(child, allLayoutIndexes, contents)).entries()) {
        if (layoutIndex === 0) header.unreadableRows += rollup.unreadableRows
        includeTimes(rollup.oldest, rollup.newest)
        await mergeGroups(layoutIndex, rollup.forEachGroup)
      }
    }

    // Most rows share all their keys with other rows, so group them once before adding them to every table.
    const rowGroups = new GroupTable(allDimensions)
    const scanned = segment.hasChildren ? children.filter(({ isCacheable }) => !isCacheable) : [segment]
    const unreadableRows = await scanRows(scanned, (row) => {
      includeTimes(row.timestamp, row.timestamp)
      rowGroups.add(getGroupKeys(row, allDimensions), getRowSums(row, getRowCost(row, prices)))
    })
    header.unreadableRows += unreadableRows
    const contents: string[] = []
    for (const [layoutIndex, layout] of layouts.entries()) {
      await mergeGroups(layoutIndex, (onGroup) => rowGroups.forEachGroup(onGroup))
      contents.push(encodeRollup(getIdentity(segment), layout, header, tables[layoutIndex] ?? null))
    }
    return contents
  }

  /** Passes each largest rollup that lies within `range` to `onRollup`. Returns the segments that must be scanned. */
  async function visitRollups(layoutIndex: number, range: TimeRange, onRollup: (rollup: Rollup) => void) {
    const { since = '', until = END_OF_TIME } = range
    const remainder = { segments: [] as Segment[], unreadableRows: 0 }
    async function visitChildren(parent: Segment | null): Promise<void> {
      signal.throwIfAborted()
      const segments = await store.listSegments(parent, range)
      const cacheable = segments.filter(({ isCacheable }) => isCacheable)
      const stored = cacheable.length > 0 ? await store.readRollups(cacheable, [layoutIndex]) : []
      for (const segment of segments) {
        const [rollup] = segment.isCacheable ? await loadRollups(segment, [layoutIndex], stored.shift()) : []
        const isOutOfRange = rollup && (rollup.newest < since || rollup.oldest >= until)
        if (isOutOfRange || (rollup?.forEachGroup && rollup.oldest >= since && rollup.newest < until)) {
          remainder.unreadableRows += rollup.unreadableRows
          if (!isOutOfRange) onRollup(rollup)
          await yieldUnlessAborted()
        } else if (segment.hasChildren) await visitChildren(segment)
        else remainder.segments.push(segment)
      }
    }
    await visitChildren(null)
    return remainder
  }

  return {
    /** Passes the rows in `range` to `onGroup`, singly or grouped. Returns the number of unreadable lines. */
    async readGroups(dimensions: readonly Dimension[], range: TimeRange, onGroup: GroupConsumer): Promise<number> {
      const { since = '', until = END_OF_TIME } = range
      const layoutIndex = layouts.findIndex((layout) => dimensions.every((dimension) => layout.includes(dimension)))
      const remainder = await visitRollups(layoutIndex, range, (rollup) => rollup.forEachGroup?.(onGroup))
      const unreadableRows = await scanRows(remainder.segments, (row) => {
        if (row.timestamp >= since && row.timestamp < until)
          onGroup(getGroupKeys(row, dimensions), getRowSums(row, getRowCost(row, prices)))
      })
      return remainder.unreadableRows + unreadableRows
    },

    updateRollups: () => visitRollups(0, {}, () => {}),
  }
}
