import type { Launcher, Network, Ports } from '../src/ports.ts'
import type { SimulationContext } from './core/context.ts'
import { Process, type ProcessHost } from './core/process.ts'
import { WORLD_START_MS } from './core/scheduler.ts'
import { SimDisk } from './disk/disk.ts'
import { DiskFaults } from './disk/faults.ts'
import type { UnsyncedDataLoss } from './disk/file-node.ts'
import { Files } from './disk/files.ts'

/** Factories for the ports that are shared between hosts. */
export interface HostDependencies {
  createNetworkPort(process: Process): Network
  createLauncherPort(process: Process): Launcher
  allocateEntropySeed(): number
}

/** A named machine: one disk, one wall clock and any number of processes. */
export class Host implements ProcessHost {
  readonly name: string
  readonly context: SimulationContext
  readonly dependencies: HostDependencies
  readonly disk: SimDisk
  readonly faults: DiskFaults
  /** Direct access to the disk, without delays or faults. */
  readonly files: Files
  readonly logs: ProcessHost['logs'] = []
  clockSkewMs = 0
  readonly #processes = new Set<Process>()
  #startedProcessCount = 0
  #pausedClockMs: number | null = null

  constructor(name: string, context: SimulationContext, dependencies: HostDependencies) {
    this.name = name
    this.context = context
    this.dependencies = dependencies
    this.faults = new DiskFaults(this)
    this.disk = new SimDisk(this, this.faults)
    this.files = new Files(this.disk.fileSystem, () => this.nowMs())
  }

  nowMs(): number {
    return this.#pausedClockMs ?? WORLD_START_MS + this.context.scheduler.elapsedMs + this.clockSkewMs
  }

  startProcess(): Process {
    const process = new Process(this, {
      id: ++this.#startedProcessCount,
      entropySeed: this.dependencies.allocateEntropySeed(),
      createIoPorts: (owner) => ({
        disk: this.disk.createDiskPort(owner),
        locks: this.disk.createLocksPort(owner),
        network: this.dependencies.createNetworkPort(owner),
        launcher: this.dependencies.createLauncherPort(owner),
      }),
    })
    this.#processes.add(process)
    process.onExit(() => this.#processes.delete(process))
    return process
  }

  /** Runs `command` in a new process. Rejects with `ProcessCrashedError` if that process is terminated first. */
  async run<Result>(command: (ports: Ports, process: Process) => Promise<Result>): Promise<Result> {
    const process = this.startProcess()
    const result = process.runInScope(() => command(process.ports, process))
    return process.rejectOnExit(result).finally(() => process.terminate('exit'))
  }

  /** Kills every process. The page cache is preserved. */
  kill(detail = ''): void {
    this.context.recordEvent('crash', this.name, `killed ${detail}`.trim())
    for (const process of this.#processes) process.terminate('kill')
  }

  /** Kills every process and discards unsynced data: all of it, or a part chosen by the seed if `loss` is `some`. */
  powerCut(loss: UnsyncedDataLoss = 'all', detail = ''): void {
    this.context.recordEvent('crash', this.name, `power cut ${detail}`.trim())
    for (const process of this.#processes) process.terminate('power-cut')
    this.disk.cutPower(loss)
    this.context.emit('power-cut', this.name)
  }

  jumpClock(deltaMs: number): void {
    this.context.recordEvent('fault', this.name, `clock jumps ${deltaMs / 1000} s`)
    this.context.emit('clock-jump')
    this.clockSkewMs += deltaMs
  }

  /** Runs `action` with the wall clock stopped, to test an exact instant. The clock then jumps to the correct time. */
  async withPausedClock<Result>(action: () => Promise<Result>): Promise<Result> {
    if (this.#pausedClockMs !== null) return action()
    this.#pausedClockMs = this.nowMs()
    try {
      return await action()
    } finally {
      this.#pausedClockMs = null
    }
  }

  terminateProcesses(): void {
    for (const process of this.#processes) process.terminate('exit')
  }
}
