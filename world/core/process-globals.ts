import { createRequire } from 'node:module'
import { promisify } from 'node:util'
import { getCurrentProcess, runInProcess } from './process-scope.ts'
import { isInWorld } from './real-io-detector.ts'
import { type Scheduler, WORLD_START_MS } from './scheduler.ts'
import { sleep } from './timer-modules.ts'
import { VirtualTimer } from './virtual-timer.ts'

// undici runs the timeouts of all processes on one shared timer, which no process's exit may cancel.
const undiciTimers = createRequire(import.meta.url)('undici/lib/util/timers.js')
for (const name of ['setTimeout', 'setFastTimeout']) {
  const schedule = undiciTimers[name]
  undiciTimers[name] = (...args: unknown[]) => runInProcess(undefined, () => schedule(...args))
}

// Every world installs the same functions, because new ones would invalidate the compiled code of their callers.
let activeWorld: { scheduler: Scheduler; getScenarioRandomNumber(): number }

type TimerCallback = (...args: unknown[]) => void

const createTimerFunction =
  (repeats: boolean) =>
  (callback: TimerCallback, delayMs = 1, ...args: unknown[]) =>
    // As in Node, a delay below 1 ms, above 2^31 - 1 ms or not a number is 1 ms.
    new VirtualTimer(
      activeWorld.scheduler,
      () => callback(...args),
      delayMs >= 1 && delayMs < 2 ** 31 ? +delayMs : 1,
      repeats,
    )

const createClearFunction = (clearRealTimer: (timer: never) => void) => (timer: unknown) =>
  timer instanceof VirtualTimer ? void timer.close() : clearRealTimer(timer as never)

const RealDate = Date
const getNowMs = () => getCurrentProcess()?.nowMs() ?? WORLD_START_MS + activeWorld.scheduler.elapsedMs

/** A `Date` whose current time is the wall clock of the calling process's host. */
function VirtualDate(...args: unknown[]): Date | string {
  if (!new.target) return String(new RealDate(getNowMs()))
  return Reflect.construct(
    RealDate,
    args.length > 0 ? args : [getNowMs()],
    new.target === VirtualDate ? RealDate : new.target,
  )
}
Object.setPrototypeOf(Object.assign(VirtualDate, { prototype: RealDate.prototype, now: getNowMs }), RealDate)

const getElapsedNs = () => BigInt(activeWorld.scheduler.elapsedMs) * 1_000_000n

function getHighResolutionTime([seconds, nanoseconds] = [0, 0]): [number, number] {
  const durationNs = getElapsedNs() - BigInt(seconds) * 1_000_000_000n - BigInt(nanoseconds)
  return [Number(durationNs / 1_000_000_000n), Number(durationNs % 1_000_000_000n)]
}

const getRealRandomNumber = Math.random
const getRandomNumber = () =>
  isInWorld() ? (getCurrentProcess()?.getRandomNumber ?? activeWorld.getScenarioRandomNumber)() : getRealRandomNumber()

const REPLACEMENTS: ReadonlyArray<[target: object, properties: object]> = [
  [
    globalThis,
    {
      setTimeout: Object.assign(createTimerFunction(false), { [promisify.custom]: sleep }),
      setInterval: createTimerFunction(true),
      setImmediate: (callback: TimerCallback, ...args: unknown[]) =>
        new VirtualTimer(activeWorld.scheduler, () => callback(...args), 0, false),
      clearTimeout: createClearFunction(clearTimeout),
      clearInterval: createClearFunction(clearInterval),
      clearImmediate: createClearFunction(clearImmediate),
      Date: VirtualDate,
    },
  ],
  [performance, { now: () => activeWorld.scheduler.elapsedMs }],
  [process, { hrtime: Object.assign(getHighResolutionTime, { bigint: getElapsedNs }) }],
  [Math, { random: getRandomNumber }],
]

/**
 * Replaces the global timers, clocks and `Math.random` with those of the calling simulated process. A Node process can
 * therefore run only one world at a time.
 * @param getScenarioRandomNumber Replaces `Math.random` for code outside any process.
 * @returns A function that restores the previous globals.
 */
export function installProcessGlobals(scheduler: Scheduler, getScenarioRandomNumber: () => number): () => void {
  activeWorld = { scheduler, getScenarioRandomNumber }
  const previousValues = REPLACEMENTS.map(([target, properties]) => {
    const values = Object.fromEntries(Object.keys(properties).map((name) => [name, Reflect.get(target, name)]))
    Object.assign(target, properties)
    return [target, values] as const
  })
  return () => {
    for (const [target, values] of previousValues) Object.assign(target, values)
  }
}
