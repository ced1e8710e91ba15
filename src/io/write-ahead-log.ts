import type { Ports } from '../ports.ts'
import { getErrorCode } from '../protocol/failure.ts'
import { createBatcher } from './batcher.ts'
import { createMutex } from './mutex.ts'
import { createOutageTracker, StoreUnavailable } from './outage.ts'
import { WriteAheadLogFile } from './write-ahead-log-file.ts'
import { encodeHeader, type LogFormat, replayLog } from './write-ahead-log-format.ts'

const RETRY_DELAY_MS = 1000
const COMPACTION_RETRY_DELAY_MS = 60_000
const MAX_APPENDS_PER_COMMIT = 1000

/** The in-memory state that a log makes durable. */
export interface LogState<LogRecord> {
  /** The number of records that `iterateRecords` would yield. */
  readonly recordCount: number
  /** Must be idempotent: a record that is committed during a compaction may be replayed twice. */
  applyRecord(record: LogRecord): void
  /** If defined, it is called instead of `applyRecord` during replay. */
  restoreRecord?(record: LogRecord, nowMs: number): void
  /** Yields records that rebuild the state, which may change during the iteration. */
  iterateRecords(): Iterable<LogRecord>
}

export interface WriteAheadLogOptions<LogRecord> {
  path: string
  format: LogFormat
  /** The log's name in log messages, such as `the mint log`. */
  description: string
  state: LogState<LogRecord>
  /** The number of obsolete records that never triggers compaction. */
  slackRecords: number
  /** Selects the records of a failed append that are written with the next commit. The default is none. */
  isRetried?(record: LogRecord): boolean
}

export interface WriteAheadLog<LogRecord> {
  /** Resolves once `records` are durable and applied to the state. Atomic. Rejects with `StoreUnavailable`. */
  append(records: LogRecord[]): Promise<unknown>
  /** Rewrites the log in the background if most of its records are obsolete. */
  compactIfNeeded(): void
  isWritable(): boolean
  close(): Promise<void>
}

/** Replays the log at `path` into `state`, and opens it for group commits. The caller must be its only writer. */
export async function openWriteAheadLog<LogRecord>(
  ports: Pick<Ports, 'disk' | 'clock' | 'log'>,
  { path, format, description, state, slackRecords, isRetried = () => false }: WriteAheadLogOptions<LogRecord>,
): Promise<WriteAheadLog<LogRecord>> {
  const { disk, clock, log } = ports
  const startMs = clock.nowMs()
  const writeSnapshot = () =>
    WriteAheadLogFile.createTemporary(disk, path, encodeHeader(format), state.iterateRecords())
  await replayLog<LogRecord>(disk, path, format, (record) =>
    state.restoreRecord ? state.restoreRecord(record, startMs) : state.applyRecord(record),
  )
  // The previous process may have exited before a sync or after a failed one. Only a rewritten copy is known to be
  // durable.
  let file = await writeSnapshot()
  await file.replaceLog([])
  await file.syncDirectory()

  const runExclusive = createMutex()
  const outage = createOutageTracker(ports, {
    description,
    effect: 'writes to it are refused',
    logFields: { path },
    retryDelayMs: RETRY_DELAY_MS,
    recover: () => enqueueRecords([]),
  })
  const pendingRetries: LogRecord[] = []
  let recordsSinceSnapshot: LogRecord[] | null = null
  let compaction = Promise.resolve()
  let compactAfterMs = 0
  let isClosed = false

  async function commitRecords(appended: LogRecord[]): Promise<void> {
    if (isClosed) throw new StoreUnavailable('closed')
    const retryCount = pendingRetries.length
    const records = [...pendingRetries, ...appended]
    try {
      await file.commit(records)
    } catch (error) {
      outage.begin(error)
      throw new StoreUnavailable(getErrorCode(error))
    }
    pendingRetries.splice(0, retryCount)
    for (const record of records) {
      state.applyRecord(record)
      recordsSinceSnapshot?.push(record)
    }
    outage.end()
    compactIfNeeded()
  }

  const enqueueRecords: (records: LogRecord[]) => Promise<unknown> = createBatcher(clock, {
    maxItems: MAX_APPENDS_PER_COMMIT,
    run: (appends: LogRecord[][]) => runExclusive(() => commitRecords(appends.flat())).then(() => appends),
  })

  /** Commits continue while the state is copied. `concurrentRecords` collects them and is appended last. */
  async function compactLog(concurrentRecords: LogRecord[]): Promise<void> {
    try {
      const newFile = await writeSnapshot()
      const oldFile = file
      await runExclusive(async () => {
        await newFile.replaceLog(concurrentRecords)
        file = newFile
      })
      await oldFile.close()
      log.info({ records_before: oldFile.recordCount, records: newFile.recordCount }, `compacted ${description}`)
    } catch (error) {
      compactAfterMs = clock.monotonicMs() + COMPACTION_RETRY_DELAY_MS
      log.warn({ path, code: getErrorCode(error) }, `could not compact ${description}`)
    }
    recordsSinceSnapshot = null
  }

  function compactIfNeeded(): void {
    if (file.recordCount <= 2 * state.recordCount + slackRecords) return
    if (recordsSinceSnapshot || isClosed || clock.monotonicMs() < compactAfterMs) return
    recordsSinceSnapshot = []
    compaction = compactLog(recordsSinceSnapshot)
  }

  return {
    append: (records) =>
      enqueueRecords(records).catch((error: unknown) => {
        pendingRetries.push(...records.filter(isRetried))
        throw error
      }),
    compactIfNeeded,
    isWritable: () => !outage.isActive(),
    async close() {
      await outage.close()
      if (pendingRetries.length > 0) await enqueueRecords([]).catch(() => {})
      isClosed = true
      await compaction
      await runExclusive(() => file.close())
    },
  }
}
