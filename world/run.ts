import type { Choice, ChoiceSource } from './core/choices.ts'
import { SimulationContext, type Violation } from './core/context.ts'
import { installProcessGlobals } from './core/process-globals.ts'
import { runMonitored } from './core/real-io-detector.ts'
import { drainMicrotasks, setRealImmediate } from './core/scheduler.ts'
import type { TraceEvent } from './core/trace.ts'
import { type DatabaseEngine, loadDatabaseEngine } from './database/engine.ts'
import { watchInvariants } from './invariants/index.ts'
import type { Scenario } from './scenario.ts'
import { buildWorld } from './world.ts'

export interface Run {
  /** Null if the run passed. */
  violation: Violation | null
  trace: TraceEvent[]
  choices: Choice[]
  /** The injected faults and the reached marks. */
  coverageMarks: string[]
}

/**
 * Maximum virtual time beyond `sleptMs` before the run fails as a livelock. Periodic timers keep the timer queue
 * non-empty, so deadlock detection cannot catch it.
 */
const LIVELOCK_TIMEOUT_MS = 2 * 86_400_000
const MAX_STEPS = 2_000_000
const STEPS_PER_ITERATION = 64
const PROCESS_ERROR_EVENTS = ['uncaughtException', 'unhandledRejection'] as const

// Node loads its fetch classes lazily with real I/O, so load them before the first run.
let previousRun: Promise<unknown> = new Response('').text()

/** Runs `scenario` once, taking every decision from `choiceSource`. Runs in one process are serialized. */
export function runScenario(scenario: Scenario, choiceSource: ChoiceSource): Promise<Run> {
  const run = previousRun.then(async () => {
    const engine = scenario.stores?.includes('postgres') ? await loadDatabaseEngine() : null
    if (engine && !engine.hasSnapshot) {
      const migration = await executeMonitoredRun(createMigrationScenario(engine), () => 0, engine)
      if (migration.violation) return migration
    }
    return executeMonitoredRun(scenario, choiceSource, engine)
  })
  previousRun = run.catch(() => {})
  return run
}

/** Lets the production gateway create the schema once, so that later runs only restore its initial rows. */
const createMigrationScenario = (engine: DatabaseEngine): Scenario => ({
  guarantee: 'The gateway starts on an empty database.',
  stores: ['postgres'],
  async run({ gateway }) {
    await gateway.start()
    await gateway.stop()
    engine.saveSnapshot()
  },
})

const executeMonitoredRun: typeof executeRun = (...args) =>
  drainMicrotasks().then(() => runMonitored(() => executeRun(...args)))

async function executeRun(scenario: Scenario, choiceSource: ChoiceSource, engine: DatabaseEngine | null): Promise<Run> {
  const context = new SimulationContext(choiceSource)
  const handleUncaughtError = (error: unknown) => context.failRun(toViolation('uncaught', error))
  const restoreHandlers = replaceProcessErrorHandlers(handleUncaughtError)
  const { world, getRandomNumber, stopFaults, dispose } = buildWorld(context, scenario.stores ?? ['file'], engine)
  const restoreGlobals = installProcessGlobals(context.scheduler, getRandomNumber)
  const checkConvergence = watchInvariants(context, world, scenario.waives ?? [])

  const runScenarioBody = async () => {
    await scenario.run(world)
    context.recordEvent('note', 'scenario', 'ends; faults stop')
    stopFaults()
    await checkConvergence()
    context.isFinished = true
  }
  runScenarioBody().catch((error: unknown) => context.failRun(toViolation('assertion', error)))

  await runEventLoop(context, handleUncaughtError)

  context.realIoDetector.stop()
  await dispose()
  restoreGlobals()
  context.scheduler.stop()
  restoreHandlers()
  return {
    violation: context.violation,
    trace: context.trace,
    choices: context.choices.history,
    coverageMarks: [...context.coverageMarks],
  }
}

/** Fires timers until the run has finished. All microtasks and `nextTick` callbacks run between two timers. */
function runEventLoop(context: SimulationContext, handleUncaughtError: (error: unknown) => void): Promise<void> {
  const { scheduler, realIoDetector } = context
  const { promise, resolve } = Promise.withResolvers<void>()
  const failWithoutProgress = (message: string) => context.failRun({ kind: 'stuck', name: 'stuck', message })
  let stepCount = 0

  function runStep(): void {
    if (context.isFinished) return
    try {
      if (!scheduler.runNextTimer()) failWithoutProgress('deadlock: the scenario is waiting, and no timer is left')
    } catch (error) {
      handleUncaughtError(error)
    }
    if (scheduler.elapsedMs > context.sleptMs + LIVELOCK_TIMEOUT_MS)
      failWithoutProgress('livelock: the scenario has waited for two days of virtual time')
    if (++stepCount === MAX_STEPS) failWithoutProgress(`the scenario has not ended after ${MAX_STEPS} steps`)
  }

  // Node drains both queues between the immediates of one event loop iteration, without a system call.
  function scheduleSteps(): void {
    for (let index = 0; index < STEPS_PER_ITERATION; index++) setRealImmediate(runStep)
    setRealImmediate(() => (context.isFinished ? resolve() : realIoDetector.runUnmonitored(scheduleSteps)))
  }
  realIoDetector.runUnmonitored(scheduleSteps)
  return promise
}

/**
 * Routes uncaught exceptions and unhandled rejections to `handler` instead of the test runner. Returns a function that
 * restores the previous listeners.
 */
function replaceProcessErrorHandlers(handler: (error: unknown) => void): () => void {
  const emitter: NodeJS.EventEmitter = process
  const savedListeners = PROCESS_ERROR_EVENTS.map((event) => [event, emitter.rawListeners(event)] as const)
  for (const event of PROCESS_ERROR_EVENTS) emitter.removeAllListeners(event).on(event, handler)
  return () => {
    for (const [event, listeners] of savedListeners) {
      emitter.off(event, handler)
      for (const listener of listeners) emitter.on(event, listener as typeof handler)
    }
  }
}

/** Names the violation after the source locations in the stack of `error`, so that shrinking preserves the failure. */
function toViolation(kind: 'assertion' | 'uncaught', error: unknown): Violation {
  const { message = String(error), stack = '' } = (error ?? {}) as Partial<Error>
  const frames = stack
    .split('\n')
    .filter((line) => /^\s+at /.test(line) && !/node:|node_modules\/(?!hydraflow)|world\/run\./.test(line))
  const locations = frames.flatMap((frame) => /[^/\s(]+\/[^/]+:\d+(?=:\d+\)?$)/.exec(frame) ?? [])
  return { kind, name: [...new Set(locations)].slice(0, 3).join(' < ') || 'an unknown location', message }
}
