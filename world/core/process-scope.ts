import { AsyncLocalStorage } from 'node:async_hooks'

/** The state that the global timers, `Date` and `Math.random` read from the simulated process that calls them. */
export interface ProcessScope {
  readonly id: number
  readonly hostName: string
  readonly isAlive: boolean
  nowMs(): number
  getRandomNumber(): number
}

const currentProcess = new AsyncLocalStorage<ProcessScope | undefined>()

/** Returns the simulated process that the calling code belongs to, or undefined for the scenario's own code. */
export const getCurrentProcess = (): ProcessScope | undefined => currentProcess.getStore()

/** Runs `action`, and every continuation of it, as code of `process`. */
export const runInProcess = <Result>(process: ProcessScope | undefined, action: () => Result): Result =>
  currentProcess.run(process, action)
