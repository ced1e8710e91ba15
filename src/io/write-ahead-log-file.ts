import { dirname } from 'node:path'
import type { Disk, DiskFile } from '../ports.ts'
import { AppendFile } from './append-file.ts'
import { writeAll } from './files.ts'
import { encodeCommit } from './write-ahead-log-format.ts'

const RECORDS_PER_LINE = 200

/** One generation of a write-ahead log: written to a temporary file, renamed over the current log, then appended to. */
export class WriteAheadLogFile {
  recordCount = 0
  readonly #disk: Disk
  readonly #path: string
  readonly #output: AppendFile
  #hasUncommittedBytes = false
  #isDirectorySynced = false

  private constructor(disk: Disk, path: string, file: DiskFile) {
    this.#disk = disk
    this.#path = path
    this.#output = new AppendFile(file, 0)
  }

  static async createTemporary(disk: Disk, path: string, header: Buffer, records: Iterable<unknown>) {
    const temporaryFile = new WriteAheadLogFile(disk, path, await disk.open(`${path}.tmp`, 'append'))
    try {
      await temporaryFile.#output.file.truncate(0)
      await temporaryFile.#writeBytes(header)
      await temporaryFile.#writeRecords(records)
      return temporaryFile
    } catch (error) {
      await temporaryFile.#discardFile()
      throw error
    }
  }

  /**
   * Appends `recordsSinceSnapshot` and renames the temporary file over the log. If this throws, the old log remains
   * current.
   */
  async replaceLog(recordsSinceSnapshot: readonly unknown[]): Promise<void> {
    try {
      if (recordsSinceSnapshot.length > 0) await this.#writeRecords(recordsSinceSnapshot)
      await this.#disk.rename(`${this.#path}.tmp`, this.#path)
    } catch (error) {
      await this.#discardFile()
      throw error
    }
  }

  /** Makes the rename durable. Until then, a power loss may restore the old log. */
  async syncDirectory(): Promise<void> {
    await this.#disk.syncDirectory(dirname(this.#path))
    this.#isDirectorySynced = true
  }

  async commit(records: readonly unknown[]): Promise<void> {
    if (!this.#isDirectorySynced) await this.syncDirectory()
    // Bytes from a failed commit may or may not reach the disk, so truncate them durably before appending.
    if (this.#hasUncommittedBytes) {
      await this.#output.repairTail()
      await this.#output.file.sync()
    }
    this.#hasUncommittedBytes = true
    this.#output.write(encodeCommit(records))
    await this.#output.sync()
    this.#hasUncommittedBytes = false
    this.recordCount += records.length
  }

  /** Ignores errors: all committed records are already synced. */
  close(): Promise<void> {
    return this.#output.file.close().catch(() => {})
  }

  async #discardFile(): Promise<void> {
    await this.close()
    // If the unlink fails, the next `createTemporary` truncates the file.
    await this.#disk.unlink(`${this.#path}.tmp`).catch(() => {})
  }

  async #writeRecords(records: Iterable<unknown>): Promise<void> {
    let line: unknown[] = []
    for (const record of records) {
      this.recordCount += 1
      if (line.push(record) < RECORDS_PER_LINE) continue
      await this.#writeBytes(encodeCommit(line))
      line = []
    }
    if (line.length > 0) await this.#writeBytes(encodeCommit(line))
    await this.#output.file.sync()
  }

  /** Writes asynchronously, so that a large snapshot does not block the event loop. */
  async #writeBytes(bytes: Buffer): Promise<void> {
    await writeAll(this.#output.file, bytes)
    this.#output.sizeBytes += bytes.length
  }
}
