import { getCurrentProcess, runInProcess } from './process-scope.ts'
import type { Scheduler } from './scheduler.ts'

/** Node's `Timeout` and `Immediate` in virtual time. It never fires after the process that created it has exited. */
export class VirtualTimer {
  readonly #process = getCurrentProcess()
  readonly #scheduler: Scheduler
  readonly #callback: () => void
  readonly #delayMs: number
  readonly #repeats: boolean
  #cancelTimeout = () => {}
  #isClosed = false
  #hasRef = true

  constructor(scheduler: Scheduler, callback: () => void, delayMs: number, repeats: boolean) {
    this.#scheduler = scheduler
    this.#callback = callback
    this.#delayMs = delayMs
    this.#repeats = repeats
    this.refresh()
  }

  refresh(): this {
    this.#cancelTimeout()
    if (this.#isClosed) return this
    this.#cancelTimeout = this.#scheduler.setTimeout(this.#delayMs, () => {
      if (this.#process?.isAlive === false) return
      if (this.#repeats) this.refresh()
      runInProcess(this.#process, this.#callback)
    })
    return this
  }

  close(): this {
    this.#isClosed = true
    return this.refresh()
  }

  ref(): this {
    this.#hasRef = true
    return this
  }

  unref(): this {
    this.#hasRef = false
    return this
  }

  hasRef(): boolean {
    return this.#hasRef
  }

  [Symbol.dispose](): void {
    this.close()
  }
}
