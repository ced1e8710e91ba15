import type { DiskFile, FileStat, OpenMode } from '../../src/ports.ts'
import type { Process } from '../core/process.ts'
import type { DiskError } from './faults.ts'
import type { FileNode } from './file-node.ts'
import { createSystemError, type DiskOperation } from './operation.ts'

/** Performs an operation, or `onError` in its place if a fault is injected. */
export interface OperationRunner {
  schedule<Result>(
    process: Process,
    operation: DiskOperation,
    effect: () => Result,
    handleError?: ErrorHandler<Result>,
  ): Promise<Result>
  /** Returns undefined if `process` has been terminated. */
  runOperationSync<Result>(
    process: Process,
    operation: DiskOperation,
    effect: () => Result,
    handleError?: ErrorHandler<Result>,
  ): Result | undefined
}

export type ErrorHandler<Result> = (code: DiskError) => Result

/** An open file descriptor. As with Node's `FileHandle`, calls made before `close` still complete. */
export class FileHandle implements DiskFile {
  readonly #runner: OperationRunner
  readonly #process: Process
  readonly #file: FileNode
  readonly #mode: OpenMode
  readonly #release: () => void
  #isOpen = true
  /** On ENOSPC, the first write is short and the next one fails. */
  #wasShortWrite = false

  /** @param release Called when the descriptor has been closed. */
  constructor(runner: OperationRunner, process: Process, file: FileNode, mode: OpenMode, release: () => void) {
    this.#runner = runner
    this.#process = process
    this.#file = file
    this.#mode = mode
    this.#release = release
  }

  read(buffer: Uint8Array, position: number): Promise<number> {
    return this.#scheduleOperation('read', this.#mode === 'overwrite' && 'EBADF', () =>
      this.#file.read(buffer, position),
    )
  }

  write(bytes: Uint8Array): Promise<number> {
    const handleError = (code: DiskError) => this.#failWrite(code, bytes)
    return this.#scheduleOperation(
      'write',
      this.#mode === 'read' && 'EBADF',
      () => this.#appendBytes(bytes),
      handleError,
    )
  }

  writeSync(bytes: Uint8Array): number {
    if (!this.#isOpen || this.#mode === 'read') throw createSystemError('EBADF', 'write')
    const operation = { call: 'write', path: this.#file.path } as const
    const handleError = (code: DiskError) => this.#failWrite(code, bytes)
    // A terminated process's code runs until its next `await`, but its writes have no effect.
    return (
      this.#runner.runOperationSync(this.#process, operation, () => this.#appendBytes(bytes), handleError) ??
      bytes.length
    )
  }

  writeAt(bytes: Uint8Array, position: number): Promise<number> {
    return this.#scheduleOperation('write-at', this.#mode === 'read' && 'EBADF', () =>
      this.#storeBytes('overwrite', bytes, position),
    )
  }

  truncate(sizeBytes: number): Promise<void> {
    return this.#scheduleOperation('truncate', this.#mode === 'read' && 'EINVAL', () =>
      this.#file.applyChange({ kind: 'truncate', sizeBytes }, this.#process.nowMs()),
    )
  }

  sync(): Promise<void> {
    const { changeCount } = this.#file
    const handleError = (code: DiskError) => {
      this.#file.failSync(changeCount)
      throw createSystemError(code, 'fsync')
    }
    return this.#scheduleOperation('sync', false, () => this.#file.sync(changeCount), handleError)
  }

  stat(): Promise<FileStat> {
    return this.#scheduleOperation('stat', false, () => {
      const { sizeBytes, modifiedMs, fileId } = this.#file
      return { sizeBytes, modifiedMs, fileId }
    })
  }

  close(): Promise<void> {
    if (!this.#isOpen) return Promise.resolve()
    const closed = this.#scheduleOperation('close', false, this.#release, (code) => {
      this.#release()
      throw createSystemError(code, 'close')
    })
    this.#isOpen = false
    return closed
  }

  /** @param modeError The error code if the descriptor's mode forbids `call`. */
  #scheduleOperation<Result>(
    call: DiskOperation['call'],
    modeError: string | false,
    effect: () => Result,
    handleError?: ErrorHandler<Result>,
  ): Promise<Result> {
    const code = this.#isOpen ? modeError : 'EBADF'
    if (code && this.#process.isAlive) return Promise.reject(createSystemError(code, call))
    return this.#runner.schedule(this.#process, { call, path: this.#file.path }, effect, handleError)
  }

  #appendBytes(bytes: Uint8Array): number {
    return this.#wasShortWrite
      ? this.#failWrite('ENOSPC', bytes)
      : this.#storeBytes('append', bytes, this.#file.sizeBytes)
  }

  #failWrite(code: DiskError, bytes: Uint8Array): number {
    this.#wasShortWrite = code === 'ENOSPC' && !this.#wasShortWrite && bytes.length > 1
    if (!this.#wasShortWrite) throw createSystemError(code, 'write')
    return this.#storeBytes('append', bytes.subarray(0, bytes.length >> 1), this.#file.sizeBytes)
  }

  #storeBytes(kind: 'append' | 'overwrite', source: Uint8Array, position: number): number {
    const { host } = this.#process
    const bytes = Buffer.from(source)
    host.context.emit('written', bytes.toString('latin1'), `${this.#file.path} on ${host.name}`)
    this.#file.applyChange({ kind, bytes, position }, host.nowMs())
    return bytes.length
  }
}
