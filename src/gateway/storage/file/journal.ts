import { dirname } from 'node:path'
import { catchNotFound, replaceFile, withFile } from '../../../io/files.ts'
import { createLineAppender } from '../../../io/line-appender.ts'
import { openLineFile } from '../../../io/line-file.ts'
import { readLines } from '../../../io/lines.ts'
import { yieldToEventLoop } from '../../../io/time.ts'
import type { Disk, Ports } from '../../../ports.ts'
import { Failure, getErrorCode } from '../../../protocol/failure.ts'
import { type JournalRecord, JournalState } from './journal-state.ts'

const FORMAT = 'hfroute-request-journal'
const VERSION = 1
const HEADER = JSON.stringify({ format: FORMAT, version: VERSION })
const COMPACTION_RETRY_DELAY_MS = 60_000
/** The journal's size is measured in start records, which have about this length. A counter has a tenth of it. */
const RECORD_BYTES = 1024

/** The start records and the budget totals of the file store. Records are written at once and synced within 100 ms. */
export interface Journal {
  isWritable(): boolean
  /** Applies `record` to the state, and calls `done` as `LineAppender.append` does. */
  append(record: JournalRecord, done?: (isWritten: boolean) => void): void
  waitUntilSynced(): Promise<boolean>
  close(): Promise<void>
}

/** The generation that a compaction replaces. It exists until the snapshot in the current one is synced. */
const getPreviousPath = (path: string): string => `${path}.old`

function parseRecord(path: string, line: Buffer): JournalRecord | null {
  const hint = 'move the file aside and start again; budget totals are then rebuilt from the ledger'
  let record: JournalRecord | { format: string; version: number }
  try {
    record = JSON.parse(line.toString())
    if ('start' in record || 'checkpoint' in record) return record
    if (record.format !== FORMAT) throw new TypeError('the line is not a journal record')
  } catch {
    throw new Failure('refused', `${path} is damaged, so spend could go uncounted`, hint)
  }
  if (record.version <= VERSION) return null
  const cause = `${path} has format version ${record.version}, and this release reads up to ${VERSION}`
  throw new Failure('refused', cause, 'upgrade hfroute')
}

export async function readJournal(disk: Disk, path: string): Promise<JournalState> {
  const state = new JournalState()
  for (const generationPath of [getPreviousPath(path), path]) {
    const replay = withFile(disk, generationPath, 'read', async (file) => {
      for await (const lines of readLines(file, 0, (await file.stat()).sizeBytes)) {
        for (const { bytes } of lines) {
          // Lines lost in a power cut read as NUL bytes. The later ones were unsynced too, and may depend on them: a
          // request can have been admitted only because a lost line released a reservation.
          if (bytes.includes(0)) return
          const record = parseRecord(generationPath, bytes)
          if (record) state.applyRecord(record)
        }
      }
    })
    await catchNotFound(replay)
  }
  // A journal that lost its snapshot has counters without their scope, which the backfill would add to a second time.
  state.applyRecord({ checkpoint: { scopes: state.scopes } })
  return state
}

/**
 * Replaces the journal at `path` with a snapshot of `state`, and opens it. `slackRecords` is the number of obsolete
 * records that never triggers compaction.
 */
export async function openJournal(
  ports: Pick<Ports, 'disk' | 'clock' | 'log'>,
  { path, state, slackRecords }: { path: string; state: JournalState; slackRecords: number },
): Promise<Journal> {
  const { disk, clock, log } = ports
  const previousPath = getPreviousPath(path)
  const snapshotLines = [HEADER, ...state.iterateSnapshot().map((record) => JSON.stringify(record))]
  await replaceFile(disk, path, `${snapshotLines.join('\n')}\n`)
  if (await catchNotFound(disk.stat(previousPath))) await disk.unlink(previousPath)
  // This also syncs the directory, which makes the unlink durable.
  const output = await openLineFile(disk, path)
  const appender = createLineAppender(ports, {
    path,
    description: 'the request journal',
    output,
    // The new file needs a snapshot, also if it was another process that removed or replaced the old one.
    onReopen() {
      appendedCount = Infinity
      compactIfNeeded()
    },
  })
  let appendedCount = 0
  let compaction: Promise<void> | null = null
  let compactAfterMs = 0
  let hasPreviousGeneration = false
  let isClosed = false

  /** Appends continue during a compaction, and interleave with the snapshot. */
  async function compactJournal(): Promise<void> {
    if (!hasPreviousGeneration) await disk.rename(path, previousPath)
    hasPreviousGeneration = true
    await appender.reopen()
    appender.append(HEADER)
    for (const record of state.iterateSnapshot()) {
      if (isClosed) return
      appender.append(JSON.stringify(record))
      if ('checkpoint' in record) await yieldToEventLoop(clock)
    }
    appendedCount = 0
    if (!(await appender.waitUntilSynced())) return
    await catchNotFound(disk.unlink(previousPath))
    await disk.syncDirectory(dirname(path))
    hasPreviousGeneration = false
    log.info({ path }, 'compacted the request journal')
  }

  function compactIfNeeded(): void {
    if (appendedCount <= slackRecords + 2 * (state.starts.size + state.scopes.length + state.counters.size / 10)) return
    if (compaction || isClosed || !appender.isWritable() || clock.monotonicMs() < compactAfterMs) return
    compaction = compactJournal()
      .catch((error: unknown) => {
        compactAfterMs = clock.monotonicMs() + COMPACTION_RETRY_DELAY_MS
        log.warn({ path, code: getErrorCode(error) }, 'could not compact the request journal')
      })
      .finally(() => {
        compaction = null
      })
  }

  return {
    isWritable: appender.isWritable,
    append(record, done) {
      state.applyRecord(record)
      const line = JSON.stringify(record)
      appender.append(line, done)
      appendedCount += Math.max(1, line.length / RECORD_BYTES)
      if ('checkpoint' in record) compactIfNeeded()
    },
    waitUntilSynced: appender.waitUntilSynced,
    async close() {
      isClosed = true
      await appender.close()
      await compaction
    },
  }
}
