import { dirname } from 'node:path'
import { catchNotFound, ensureDirectory, withFile } from '../../io/files.ts'
import { readLastCompleteLine } from '../../io/lines.ts'
import { acquireLock } from '../../io/lock.ts'
import { withTimeout } from '../../io/time.ts'
import type { DiskFile, Ports } from '../../ports.ts'
import { getErrorCode } from '../../protocol/failure.ts'
import { appendRecord, parseVerifiedRecord } from './chain.ts'

const LOCK_TIMEOUT_MS = 10_000
const APPEND_TIMEOUT_MS = 15_000

export const formatCorruptChainHint = (path: string): string => `move ${path} aside to start a new chain`

/**
 * Appends `payload` durably to the chain at `path`. Returns null on success, or an error message. Never throws; times out after
 * `APPEND_TIMEOUT_MS`.
 */
export async function appendChainRecord(
  ports: Pick<Ports, 'disk' | 'locks' | 'clock'>,
  path: string,
  payload: { recorded_at: string },
): Promise<string | null> {
  const attempt = appendUnderLock(ports, path, payload).catch((error) => `${path}: ${getErrorCode(error)}`)
  const outcome = await withTimeout(ports.clock, APPEND_TIMEOUT_MS, attempt)
  return outcome === 'timed-out' ? `the append timed out after ${APPEND_TIMEOUT_MS} ms` : outcome
}

async function appendUnderLock(
  ports: Pick<Ports, 'disk' | 'locks' | 'clock'>,
  path: string,
  payload: { recorded_at: string },
) {
  const { disk } = ports
  const isNew = !(await catchNotFound(disk.stat(path)))?.sizeBytes
  if (isNew) await ensureDirectory(disk, dirname(path))
  return withFile(disk, path, 'append', async (file) => {
    if (isNew) await disk.syncDirectory(dirname(path))
    const lock = await acquireLock(ports, `${path}.lock`, LOCK_TIMEOUT_MS)
    if (!lock) return `timed out after ${LOCK_TIMEOUT_MS} ms waiting for the lock of ${path}`
    const appended = await appendAfterLastRecord(file, payload).finally(() => lock.release())
    return appended ? null : `the chain's last record is damaged; ${formatCorruptChainHint(path)}`
  })
}

async function appendAfterLastRecord(file: DiskFile, payload: { recorded_at: string }): Promise<boolean> {
  const { sizeBytes } = await file.stat()
  let lastLine = await readLastCompleteLine(file, sizeBytes)
  // After a power failure, the end of a write can persist with zeros before it. Treat such a line as a torn write.
  if (lastLine?.bytes.includes(0)) lastLine = await readLastCompleteLine(file, lastLine.start)
  const head = lastLine && parseVerifiedRecord(lastLine.bytes)
  if (lastLine && !head) return false
  const completeBytes = lastLine ? lastLine.start + lastLine.bytes.length + 1 : 0
  if (completeBytes < sizeBytes) await file.truncate(completeBytes)
  try {
    await appendRecord(file, head, payload)
    await file.sync()
  } catch (error) {
    // After a failed sync the record is readable but not durable, so remove it before another record links to it.
    await file.truncate(completeBytes)
    throw error
  }
  return true
}
