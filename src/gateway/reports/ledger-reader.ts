import { createMutex } from '../../io/mutex.ts'
import { yieldToEventLoop } from '../../io/time.ts'
import type { Ports } from '../../ports.ts'
import { getErrorCode } from '../../protocol/failure.ts'
import type { Spend, SpendQuery } from '../../protocol/spend.ts'
import type { PriceTable } from '../pricing/price-table.ts'
import { RECEIPT_DIMENSIONS } from './dimensions.ts'
import { addToKeyUsage, createEmptyKeyUsage, type KeyUsage } from './key-usage.ts'
import type { Layout } from './rollup.ts'
import { createRollupTree, type RollupTree } from './rollup-tree.ts'
import type { OpenSegmentStore, TimeRange } from './segments.ts'
import { createSpendAggregator, type GroupFilter } from './spend-aggregator.ts'

/** The rollups are updated after this many new rows, which fill about one leaf segment of the file store. */
const ROWS_PER_UPDATE = 1000

export interface LedgerReaderOptions {
  openStore: OpenSegmentStore
  layouts: readonly Layout[]
  /** A reload replaces `table`. */
  prices: { readonly table: PriceTable }
}

export type LedgerReader = ReturnType<typeof createLedgerReader>

/** Runs one query at a time, which bounds memory use, and updates the rollups while no query is waiting. */
export function createLedgerReader(
  { clock, log }: Pick<Ports, 'clock' | 'log'>,
  { openStore, layouts, prices: priceSource }: LedgerReaderOptions,
) {
  const runExclusive = createMutex()
  const shutdown = new AbortController()
  /** Non-null while an update is queued or running. */
  let updateController: AbortController | null = null
  let activeController: AbortController | null = null
  let newRowCount = 0
  let hasLoggedFailure = false
  let isWarm = false

  function runOperation<Result>(
    controller: AbortController,
    onWriteError: (error: unknown) => void,
    operation: (tree: RollupTree) => Promise<Result>,
  ): Promise<Result> {
    return runExclusive(async () => {
      const { signal } = controller
      shutdown.signal.throwIfAborted()
      signal.throwIfAborted()
      activeController = controller
      const prices = priceSource.table
      await using store = await openStore(prices.fingerprint, signal)
      return await operation(createRollupTree({ store, layouts, prices, clock, signal, onWriteError }))
    })
  }

  function logFailure(error: unknown): void {
    if (!hasLoggedFailure)
      log.warn({ code: getErrorCode(error) }, 'the rollups cannot be updated; reports will be slow')
    hasLoggedFailure = true
  }

  /** Starts an update in the background. A query interrupts it, and it then resumes from the rollups it has stored. */
  function updateRollups(): void {
    if (updateController || shutdown.signal.aborted) return
    const controller = new AbortController()
    updateController = controller
    newRowCount = 0
    // The first update is a whole report, so that the first real one finds compiled code and a connection.
    const updateTree = (tree: RollupTree): Promise<unknown> =>
      isWarm ? tree.updateRollups() : tree.readGroups(['day'], {}, () => {})
    // Computing more rollups is useless once one cannot be stored.
    const stopUpdate = (error: unknown) => {
      throw error
    }
    runOperation(controller, stopUpdate, updateTree).then(
      () => {
        isWarm = true
        updateController = null
        hasLoggedFailure = false
      },
      (error: unknown) => {
        updateController = null
        if (controller.signal.aborted || shutdown.signal.aborted) updateRollups()
        else logFailure(error)
      },
    )
  }

  async function runQuery<Result>(signal: AbortSignal, query: (tree: RollupTree) => Promise<Result>): Promise<Result> {
    const controller = new AbortController()
    const abortQuery = () => controller.abort()
    signal.throwIfAborted()
    signal.addEventListener('abort', abortQuery)
    updateController?.abort()
    try {
      return await runOperation(controller, logFailure, query)
    } finally {
      signal.removeEventListener('abort', abortQuery)
      // The query may have been rebuilding rollups. Finish that, so that a retry is fast.
      if (signal.aborted) updateRollups()
    }
  }

  return {
    updateRollups,

    countNewRow(): void {
      if (++newRowCount >= ROWS_PER_UPDATE) updateRollups()
    },

    /** Rejects with `ReportTooLarge`, or with an `AbortError` soon after `signal` is aborted. */
    querySpend: (query: SpendQuery, signal: AbortSignal, filter?: GroupFilter): Promise<Spend> =>
      runQuery(signal, async (tree) => {
        const aggregator = createSpendAggregator(query, filter)
        const unreadableRows = await tree.readGroups(aggregator.dimensions, query, aggregator.add)
        return { ...(await aggregator.buildReport(() => yieldToEventLoop(clock))), unreadable_rows: unreadableRows }
      }),

    /** Requires `RECEIPT_DIMENSIONS` among `layouts`. */
    queryKeyUsages: (keyIds: string[], range: TimeRange, signal: AbortSignal): Promise<Map<string, KeyUsage>> =>
      runQuery(signal, async (tree) => {
        const usages = new Map(keyIds.map((keyId) => [keyId, createEmptyKeyUsage()]))
        await tree.readGroups(RECEIPT_DIMENSIONS, range, (keys, sums) => {
          const usage = usages.get(keys.keyId ?? '')
          if (usage) addToKeyUsage(usage, keys, sums)
        })
        return usages
      }),

    async close(): Promise<void> {
      shutdown.abort()
      activeController?.abort()
      await runExclusive(() => {})
    },
  }
}
