import type { Cancel, Ports } from '../ports.ts'
import type { AppendFile } from './append-file.ts'
import { openLineFile } from './line-file.ts'
import { createMutex } from './mutex.ts'
import { createOutageTracker } from './outage.ts'

/** Leaves a slow disk the remainder of the documented 100 ms durability window. */
const SYNC_DELAY_MS = 50
const RETRY_DELAY_MS = 1000

export interface LineAppender {
  /** Returns false from a failed write or sync until the automatic retry succeeds. */
  isWritable(): boolean
  /** Calls `done(true)` once `line` is written. After `done(false)`, `line` is written exactly once on recovery. */
  append(line: string, done?: (isWritten: boolean) => void): void
  /** Resolves to true once every line appended so far is synced, or to false if the appender closes first. */
  waitUntilSynced(): Promise<boolean>
  /** If another file is now at the path, syncs the open one and continues in that. A failure starts an outage. */
  reopen(): Promise<void>
  /** Writes and syncs the pending lines. Returns those that may not be in the file. */
  close(): Promise<string[]>
}

/**
 * Appends lines to `path`, which is open as `output`, with one write per event loop iteration and one deferred sync for
 * all writes since the previous sync. If the file is renamed, removed, replaced or truncated, the next write reopens
 * `path`. `description` names the file in log messages. `onReopen` is called after each change of file.
 */
export function createLineAppender(
  ports: Pick<Ports, 'disk' | 'clock' | 'log'>,
  { path, description, output, onReopen }: { path: string; description: string; output: AppendFile; onReopen?(): void },
): LineAppender {
  const { disk, clock } = ports
  const runExclusive = createMutex()
  const outage = createOutageTracker(ports, {
    description,
    effect: 'requests are refused',
    logFields: { path },
    retryDelayMs: RETRY_DELAY_MS,
    recover: () => runExclusive(recoverFile),
  })
  let pendingText = ''
  const pendingCallbacks: Array<(isWritten: boolean) => void> = []
  const lineCounts = { appended: 0, written: 0, synced: 0 }
  let syncWaiters: Array<{ lineCount: number; resolve(isSynced: boolean): void }> = []
  let isFlushScheduled = false
  let cancelSync: Cancel | null = null
  let reopenCount = 0
  let isClosed = false
  let hasStopped = false
  const isWritable = () => !isClosed && !outage.isActive()

  function isFileCurrent(): boolean {
    try {
      const { fileId, sizeBytes } = disk.statSync(path)
      return fileId === output.fileId && sizeBytes === output.sizeBytes
    } catch {
      return false
    }
  }

  async function syncLines(): Promise<void> {
    const lineCount = lineCounts.written
    await output.sync()
    if (output.hasSyncFailed) return
    lineCounts.synced = lineCount
    for (const waiter of syncWaiters) if (waiter.lineCount <= lineCount) waiter.resolve(true)
    syncWaiters = syncWaiters.filter((waiter) => waiter.lineCount > lineCount)
  }

  function writePendingLines(): void {
    if (pendingText === '') return
    output.write(Buffer.from(pendingText))
    pendingText = ''
    lineCounts.written = lineCounts.appended
    if (cancelSync || isClosed) return
    cancelSync = clock.setTimeout(SYNC_DELAY_MS, () => {
      runExclusive(() => {
        cancelSync = null
        return syncLines()
      }).catch(outage.begin)
    })
  }

  function flushLines(): void {
    isFlushScheduled = false
    if (reopenCount > 0) return
    try {
      if (isWritable() && pendingText !== '' && !isFileCurrent()) return void reopenFile().catch(() => {})
      if (isWritable()) writePendingLines()
    } catch (error) {
      outage.begin(error)
    }
    const isWritten = pendingText === ''
    for (const done of pendingCallbacks.splice(0)) done(isWritten)
  }

  async function switchFile(): Promise<void> {
    const oldOutput = output
    output = await openLineFile(disk, path)
    await oldOutput.file.close().catch(() => {})
    onReopen?.()
  }

  async function reopenFile(): Promise<void> {
    reopenCount += 1
    try {
      await runExclusive(async () => {
        // Recovery checks the path itself, after it has saved the unconfirmed lines.
        if (!isWritable() || isFileCurrent()) return
        await syncLines()
        await switchFile()
      })
    } catch (error) {
      outage.begin(error)
      throw error
    } finally {
      reopenCount -= 1
      flushLines()
    }
  }

  async function recoverFile(): Promise<void> {
    // Sync the lines written before the failed write first, because a full disk can delay recovery indefinitely.
    await syncLines()
    const unconfirmedLines = await output.repairTail()
    pendingText = unconfirmedLines.toString() + pendingText
    lineCounts.written = lineCounts.synced
    if (!isFileCurrent()) await switchFile()
    writePendingLines()
    await syncLines()
    writePendingLines()
    outage.end()
  }

  return {
    isWritable,
    append(line, done) {
      pendingText += `${line}\n`
      lineCounts.appended += 1
      if (!isWritable()) return done?.(false)
      if (done) pendingCallbacks.push(done)
      if (!isFlushScheduled) clock.setImmediate(flushLines)
      isFlushScheduled = true
    },
    async waitUntilSynced(): Promise<boolean> {
      if (lineCounts.synced === lineCounts.appended) return true
      return (
        !hasStopped && new Promise<boolean>((resolve) => syncWaiters.push({ lineCount: lineCounts.appended, resolve }))
      )
    },
    reopen: reopenFile,
    async close() {
      flushLines()
      isClosed = true
      cancelSync?.()
      await outage.close()
      await runExclusive(syncLines).catch(outage.begin)
      if (outage.isActive() || pendingText !== '') await recoverFile().catch(() => {})
      hasStopped = true
      for (const done of pendingCallbacks.splice(0)) done(pendingText === '')
      for (const { resolve } of syncWaiters) resolve(false)
      await output.file.close()
      return `${output.getUnconfirmedLines()}${pendingText}`.split('\n').filter(Boolean)
    },
  }
}
