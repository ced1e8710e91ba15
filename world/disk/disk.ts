import type { Disk, Locks, OpenMode } from '../../src/ports.ts'
import type { Process, ProcessHost } from '../core/process.ts'
import type { DiskFaults } from './faults.ts'
import { type ErrorHandler, FileHandle, type OperationRunner } from './file-handle.ts'
import type { FileNode, UnsyncedDataLoss } from './file-node.ts'
import { FileSystem } from './file-system.ts'
import { createSystemError, type DiskOperation, describeOperation, isMutatingOperation } from './operation.ts'

/** The delays from a call to its effect, and from the effect to the call's completion. Other calls run in both. */
type Timing = readonly [effectDelayMs: number, completionDelayMs: number]

// biome-ignore format: a table
const TIMINGS: readonly Timing[] = [[0, 0], [1, 0], [3, 0], [10, 0], [0, 1], [0, 10]]
// biome-ignore format: a table
const SYNC_TIMINGS: readonly Timing[] = [[0, 0], [1, 0], [3, 0], [10, 0], [25, 0], [40, 0]]

/** One host's disk as its processes see it. Each call has a scheduled delay and is subject to fault injection. */
export class SimDisk implements OperationRunner {
  readonly fileSystem = new FileSystem()
  readonly #host: ProcessHost
  readonly #faults: DiskFaults

  constructor(host: ProcessHost, faults: DiskFaults) {
    this.#faults = faults
    this.#host = host
  }

  hasUnsyncedChanges(): boolean {
    return this.fileSystem.hasPendingChanges()
  }

  cutPower(loss: UnsyncedDataLoss): void {
    const { choices } = this.#host.context
    this.fileSystem.cutPower((label, count) => (loss === 'all' ? 0 : choices.chooseValue({ label, count })))
  }

  createDiskPort(process: Process): Disk {
    const { fileSystem } = this
    const scheduleCall = <Result>(call: DiskOperation['call'], path: string, effect: () => Result) =>
      this.schedule(process, { call, path }, effect)
    return {
      open: (path, mode) => {
        const createsFile = mode === 'overwrite' || (mode === 'append' && !fileSystem.findNode(path))
        return scheduleCall(createsFile ? 'create' : 'open', path, () => {
          const { file, close: closeFile } = this.#openFile(process, path, mode)
          return new FileHandle(this, process, file, mode, closeFile)
        })
      },
      stat: (path) => scheduleCall('stat', path, () => fileSystem.stat(path)),
      statSync: (path) => fileSystem.stat(path),
      realPath: (path) => scheduleCall('stat', path, () => fileSystem.getRealPath(path)),
      list: (path) => scheduleCall('list', path, () => fileSystem.list(path)),
      makeDirectory: (path) => scheduleCall('mkdir', path, () => fileSystem.makeDirectory(path)),
      rename: (from, to) => scheduleCall('rename', to, () => fileSystem.rename(from, to)),
      unlink: (path) => scheduleCall('unlink', path, () => fileSystem.unlink(path)),
      syncDirectory(path) {
        const { entryChangeCount } = fileSystem
        return scheduleCall('sync-directory', path, () => fileSystem.syncDirectory(path, entryChangeCount))
      },
    }
  }

  /** As with `flock`, a lock belongs to the file, not to its path. */
  createLocksPort(process: Process): Locks {
    return {
      tryAcquire: (path) =>
        this.schedule(process, { call: 'lock', path }, () => {
          let isHeld = false
          const setLocked = (isLocked: boolean) => {
            isHeld = file.isLocked = isLocked
            this.#host.context.emit('lock', process, path, isLocked)
          }
          const { file, close: closeFile } = this.#openFile(process, path, 'append', () => {
            if (isHeld) setLocked(false)
          })
          if (file.isLocked) {
            closeFile()
            return null
          }
          setLocked(true)
          return {
            release: () => new Promise((resolve) => process.ports.clock.setImmediate(() => resolve(closeFile()))),
          }
        }),
    }
  }

  schedule<Result>(
    process: Process,
    operation: DiskOperation,
    effect: () => Result,
    onError?: ErrorHandler<Result>,
  ): Promise<Result> {
    const { choices, faultRates } = this.#host.context
    const { clock } = process.ports
    const timings = operation.call.startsWith('sync') ? SYNC_TIMINGS : TIMINGS
    const index = choices.chooseValue({ label: 'disk delay', count: timings.length, probability: faultRates.diskDelay })
    const [effectDelayMs, completionDelayMs] = timings[index] as Timing
    return new Promise<Result>((resolve, reject) => {
      const tryOperation = () => {
        if (this.#faults.shouldDelay(operation, () => clock.setImmediate(tryOperation))) return
        try {
          const result = this.runOperationSync(process, operation, effect, onError) as Result
          if (completionDelayMs > 0) clock.setTimeout(completionDelayMs, () => resolve(result))
          else if (process.isAlive) resolve(result)
        } catch (error) {
          reject(error)
        }
      }
      clock.setTimeout(effectDelayMs, tryOperation)
    })
  }

  runOperationSync<Result>(
    process: Process,
    operation: DiskOperation,
    effect: () => Result,
    onError?: ErrorHandler<Result>,
  ): Result | undefined {
    const code = process.isAlive ? this.#faults.injectFault(operation, () => process.isAlive) : undefined
    if (!process.isAlive) return undefined
    if (code && onError) return onError(code)
    if (code) throw createSystemError(code, operation.call)
    if (isMutatingOperation(operation)) {
      this.#host.context.recordEvent('disk', this.#host.name, describeOperation(operation))
      this.#host.context.emit('disk-change', process, operation.call, operation.path)
    }
    return effect()
  }

  /** @returns `file`, and the idempotent `close`, which also runs when `process` exits and then calls `onClose`. */
  #openFile(process: Process, path: string, mode: OpenMode, onClose?: () => void): { file: FileNode; close(): void } {
    const nowMs = this.#host.nowMs()
    const file = this.fileSystem.openFile(path, mode === 'append' || mode === 'overwrite', nowMs)
    if (mode === 'overwrite') file.applyChange({ kind: 'truncate', sizeBytes: 0 }, nowMs)
    let isOpen = true
    const closeFile = () => {
      if (!isOpen) return
      isOpen = false
      removeExitListener()
      this.fileSystem.closeFile(file)
      onClose?.()
    }
    const removeExitListener = process.onExit(closeFile)
    return { file, close: closeFile }
  }
}
