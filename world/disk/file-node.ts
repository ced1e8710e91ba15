import type { Volume } from 'memfs'

/** How much unsynced data a power cut discards. */
export type UnsyncedDataLoss = 'all' | 'some'

/** Returns a value below `count`. It is always 0 if the power cut discards all unsynced data. */
export type ChooseOutcome = (label: string, count: number) => number

const SECTOR_BYTES = 512

/** An `overwrite` lies within one sector, so a power cut keeps all of it or none. */
type Write = { kind: 'append' | 'overwrite'; bytes: Uint8Array; position: number }
type Change = Write | { kind: 'truncate'; sizeBytes: number }

/** A regular file: its content in the page cache (memfs), and its changes, which are durable or pending. */
export class FileNode {
  /** The current path. A rename updates it, including for open files. */
  path = ''
  fileId: number
  modifiedMs = 0
  isLinked = true
  openCount = 0
  isLocked = false
  sizeBytes = 0
  #cache!: { volume: Volume; descriptor: number }
  readonly #durableChanges: Change[] = []
  #pendingChanges: Change[] = []

  constructor(fileId: number) {
    this.fileId = fileId
  }

  /** Opens the file at `path` in `volume`, creating it there. The descriptor stays valid after a rename or unlink. */
  openInCache(volume: Volume, path: string): void {
    this.#cache = { volume, descriptor: volume.openSync(path, 'w+') }
    this.path = path
    this.sizeBytes = 0
    for (const change of this.#durableChanges) this.#writeToCache(change)
  }

  closeInCache(): void {
    this.#cache.volume.closeSync(this.#cache.descriptor)
  }

  /** Returns the number of bytes read into `buffer`. */
  read(buffer: Uint8Array, position: number): number {
    const { volume, descriptor } = this.#cache
    return position < this.sizeBytes ? volume.readSync(descriptor, buffer, 0, buffer.length, position) : 0
  }

  get hasPendingChanges(): boolean {
    return this.#pendingChanges.length > 0
  }

  /** The number of changes ever made. A sync covers those that were made before it was called. */
  get changeCount(): number {
    return this.#durableChanges.length + this.#pendingChanges.length
  }

  applyChange(change: Change, nowMs: number): void {
    this.#writeToCache(change)
    this.#pendingChanges.push(change)
    this.modifiedMs = nowMs
  }

  /** Makes the first `changeCount` changes durable. */
  sync(changeCount: number): void {
    this.#durableChanges.push(...this.#pendingChanges.splice(0, changeCount - this.#durableChanges.length))
  }

  /**
   * As on Linux, a failed sync marks the pages of the first `changeCount` changes clean: they read correctly until a
   * power cut, and appended bytes read as zeros after it.
   */
  failSync(changeCount: number): void {
    this.#pendingChanges = this.#pendingChanges.map((change, index) => {
      if (change.kind === 'truncate' || this.#durableChanges.length + index >= changeCount) return change
      return { ...change, bytes: new Uint8Array(change.kind === 'append' ? change.bytes.length : 0) }
    })
  }

  /** Keeps a prefix of the pending changes. The last may be torn, and an earlier one may lose a sector. */
  cutPower(chooseOutcome: ChooseOutcome): void {
    const changes = this.#pendingChanges
    const [firstLostChange] = changes.splice(chooseOutcome('write kept', changes.length + 1))
    if (firstLostChange?.kind === 'append') {
      const { bytes } = firstLostChange
      changes.push({ ...firstLostChange, bytes: bytes.subarray(0, chooseOutcome('tear', bytes.length)) })
    }

    // Writeback is unordered, so the file's size can become durable before one of its sectors.
    const appends = changes.filter((change): change is Write => change.kind === 'append')
    if (appends.length > 0 && chooseOutcome('sector lost', 4) === 3) {
      const { bytes, position } = appends[chooseOutcome('write with a lost sector', appends.length)] as Write
      const offset = chooseOutcome('lost sector offset', bytes.length)
      const sectorOffset = offset - ((position + offset) % SECTOR_BYTES)
      bytes.subarray(Math.max(0, sectorOffset), sectorOffset + SECTOR_BYTES).fill(0)
    }

    this.sync(this.changeCount)
    this.isLinked = true
  }

  #writeToCache(change: Change): void {
    const { volume, descriptor } = this.#cache
    if (change.kind === 'truncate') {
      volume.ftruncateSync(descriptor, change.sizeBytes)
      this.sizeBytes = change.sizeBytes
      return
    }
    const { bytes, position } = change
    if (position > this.sizeBytes) volume.ftruncateSync(descriptor, position)
    volume.writeSync(descriptor, bytes, 0, bytes.length, position)
    this.sizeBytes = Math.max(this.sizeBytes, position + bytes.length)
  }
}
