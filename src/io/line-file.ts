import { dirname } from 'node:path'
import type { Disk, DiskFile } from '../ports.ts'
import { AppendFile } from './append-file.ts'
import { ensureDirectory, readRange, writeAll } from './files.ts'
import { findEndOfCompleteLines } from './lines.ts'

/**
 * Opens the JSON Lines file at `path` for appending and syncs it. An unterminated last line is terminated, or truncated
 * if it is a torn write.
 */
export async function openLineFile(disk: Disk, path: string): Promise<AppendFile> {
  await ensureDirectory(disk, dirname(path))
  const file = await disk.open(path, 'append')
  try {
    const stat = await file.stat()
    const sizeBytes = await repairLastLine(file, stat.sizeBytes)
    // A killed process may have left its last lines unsynced.
    await file.sync()
    await disk.syncDirectory(dirname(path))
    return new AppendFile(file, sizeBytes, stat.fileId)
  } catch (error) {
    await file.close()
    throw error
  }
}

async function repairLastLine(file: DiskFile, sizeBytes: number): Promise<number> {
  const completeBytes = await findEndOfCompleteLines(file, sizeBytes)
  if (completeBytes === sizeBytes) return sizeBytes
  const tail = await readRange(file, completeBytes, sizeBytes - completeBytes)
  if (isTornLine(tail.toString())) {
    await file.truncate(completeBytes)
    return completeBytes
  }
  // An editor may have removed the final newline. Text that hfroute did not write is never truncated.
  await writeAll(file, '\n')
  return sizeBytes + 1
}

function isTornLine(text: string): boolean {
  try {
    JSON.parse(text.slice(text.lastIndexOf('\0') + 1))
    return false
  } catch {
    return text.startsWith('{') || text.startsWith('\0')
  }
}
