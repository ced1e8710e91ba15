import type { DiskFile } from '../ports.ts'
import { findEndOfCompleteLines } from './lines.ts'

/** An append-only file of lines that can undo a failed write or sync. */
export class AppendFile {
  readonly file: DiskFile
  readonly fileId: number
  /** Total length of the completed writes. */
  sizeBytes: number
  /** True from a failed sync until `repairTail`. The kernel may have dropped the pages; later syncs do not report it. */
  hasSyncFailed = false
  #unsyncedChunks: Buffer[] = []

  /** `file` is open for appending, and its first `sizeBytes` bytes are synced. */
  constructor(file: DiskFile, sizeBytes: number, fileId = 0) {
    this.fileId = fileId
    this.file = file
    this.sizeBytes = sizeBytes
  }

  /** Writes `lines` synchronously. If this throws, call `repairTail` before the next write. */
  write(lines: Buffer): void {
    for (let written = 0; written < lines.length; ) written += this.file.writeSync(lines.subarray(written))
    this.sizeBytes += lines.length
    this.#unsyncedChunks.push(lines)
  }

  /** Syncs the writes made before this call. Calls must not overlap. */
  async sync(): Promise<void> {
    const chunkCount = this.#unsyncedChunks.length
    if (chunkCount === 0 || this.hasSyncFailed) return
    try {
      await this.file.sync()
      this.#unsyncedChunks.splice(0, chunkCount)
    } catch (error) {
      this.hasSyncFailed = true
      throw error
    }
  }

  /** Returns the lines that a failed sync may have lost. */
  getUnconfirmedLines(): Buffer {
    return Buffer.concat(this.hasSyncFailed ? this.#unsyncedChunks : [])
  }

  /** Truncates a partial write and the unconfirmed lines. Returns the latter, which the caller may write again. */
  async repairTail(): Promise<Buffer> {
    const unconfirmedLines = this.getUnconfirmedLines()
    // Use the smaller size, because an operator may have truncated the file to free space.
    const keptBytes = Math.min(this.sizeBytes - unconfirmedLines.length, (await this.file.stat()).sizeBytes)
    const completeBytes = await findEndOfCompleteLines(this.file, keptBytes)
    await this.file.truncate(completeBytes)
    if (this.hasSyncFailed) this.#unsyncedChunks = []
    this.hasSyncFailed = false
    this.sizeBytes = completeBytes
    return unconfirmedLines
  }
}
