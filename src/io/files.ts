import { dirname } from 'node:path'
import type { Disk, DiskFile, OpenMode } from '../ports.ts'
import { getErrorCode } from '../protocol/failure.ts'

export async function withFile<Result>(
  disk: Disk,
  path: string,
  mode: OpenMode,
  callback: (file: DiskFile) => Promise<Result>,
): Promise<Result> {
  const file = await disk.open(path, mode)
  try {
    return await callback(file)
  } finally {
    await file.close()
  }
}

/**
 * Resolves to null if `operation` rejects with `ENOENT`. Other errors propagate, so an unreadable file is not treated
 * as missing.
 */
export const catchNotFound = <Result>(operation: Promise<Result>): Promise<Result | null> =>
  operation.catch((error: unknown) => {
    if (getErrorCode(error) === 'ENOENT') return null
    throw error
  })

/** Reads `count` bytes from `position`, or fewer at the end of the file. */
export async function readRange(file: DiskFile, position: number, count: number): Promise<Buffer> {
  const bytes = Buffer.allocUnsafe(count)
  let totalBytesRead = 0
  while (totalBytesRead < count) {
    const bytesRead = await file.read(bytes.subarray(totalBytesRead), position + totalBytesRead)
    if (bytesRead === 0) break
    totalBytesRead += bytesRead
  }
  return bytes.subarray(0, totalBytesRead)
}

/** Returns the contents of `path`, or null if it does not exist. */
export const readBytes = (disk: Disk, path: string): Promise<Buffer | null> =>
  catchNotFound(withFile(disk, path, 'read', async (file) => readRange(file, 0, (await file.stat()).sizeBytes)))

export async function writeAll(file: DiskFile, content: string | Uint8Array): Promise<void> {
  const bytes = typeof content === 'string' ? Buffer.from(content) : content
  for (let written = 0; written < bytes.length; ) written += await file.write(bytes.subarray(written))
}

/** Replaces `path` atomically and durably. The caller must serialize writes to the same `path`. */
export async function replaceFile(disk: Disk, path: string, content: string | Uint8Array): Promise<void> {
  const temporaryPath = `${path}.tmp`
  await withFile(disk, temporaryPath, 'overwrite', async (file) => {
    await writeAll(file, content)
    await file.sync()
  })
  await disk.rename(temporaryPath, path)
  await disk.syncDirectory(dirname(path))
}

/**
 * Makes the bytes of `path` from `start` to `end` durable by writing them again in place. After a failed sync the kernel
 * marks their pages clean, so a later sync alone would skip them.
 */
export async function rewriteRange(disk: Disk, path: string, start: number, end: number): Promise<void> {
  if (start >= end) return
  await withFile(disk, path, 'update', async (file) => {
    const bytes = await readRange(file, start, end - start)
    for (let written = 0; written < bytes.length; )
      written += await file.writeAt(bytes.subarray(written), start + written)
    await file.sync()
  })
}

/** Durably creates the directory `path` and its missing parents. */
export async function ensureDirectory(disk: Disk, path: string): Promise<void> {
  const parent = dirname(path)
  if (parent === path) return
  if (!(await catchNotFound(disk.stat(path)))) {
    await ensureDirectory(disk, parent)
    await disk.makeDirectory(path).catch((error: unknown) => {
      if (getErrorCode(error) !== 'EEXIST') throw error
    })
  }
  // Sync even if `path` exists: a process that crashed just after creating it left the entry unsynced. `EACCES` is
  // ignored, because hfroute has created nothing in a parent that it cannot read.
  await disk.syncDirectory(parent).catch((error: unknown) => {
    if (getErrorCode(error) !== 'EACCES') throw error
  })
}
