import * as fc from 'fast-check'
import type { World } from '../../world/index.ts'
import type { Swarm } from './_swarm.ts'

const ACTOR_COUNT = 3

/** An index into the keys, replicas or revisions that exist when the action runs, modulo their count. */
export const indexArbitrary = fc.nat(7)

interface ActionDefinition<Parameters = unknown> {
  weight: number
  arbitrary: fc.Arbitrary<Parameters>
}

/**
 * @param weight The action's relative frequency within its feature.
 * @param parameters A generator for each parameter. Values must be JSON, because saved regressions store them.
 */
export const defineAction = <Parameters extends object>(
  weight: number,
  parameters: { [Name in keyof Parameters]: fc.Arbitrary<Parameters[Name]> },
): ActionDefinition<Parameters> => ({ weight, arbitrary: fc.record(parameters) as fc.Arbitrary<Parameters> })

/** One feature's reference model in one run. It shares no code with `src`. */
export interface FeatureDriver<Actions> {
  /** Each function performs its action, and asserts that the model allows the result. Actions run concurrently. */
  actions: {
    [Kind in keyof Actions]: (
      parameters: Actions[Kind] extends ActionDefinition<infer Parameters> ? Parameters : never,
    ) => Promise<unknown>
  }
  /** Runs after the servers have started, before any fault. */
  prepareInitialState?(): Promise<unknown>
  /** Runs after the faults have stopped and the servers have recovered. No call may fail. */
  checkFinalState?(): Promise<unknown>
}

interface FeatureDefinition<Actions> {
  name: string
  /** If true, the factory server runs and is a target of faults. */
  usesFactory?: boolean
  /** The coverage marks that a long sweep must reach. */
  sometimes: readonly string[]
  actions: Actions
  /** Called before the servers start, so it can change their `env` and files. */
  createDriver(swarm: Swarm): FeatureDriver<Actions>
}

/** Each actor runs its steps sequentially. Actors run concurrently. */
export interface Step {
  actor: number
  afterMs: number
  action: { kind: string }
}

export function createStepArbitrary(definitions: Record<string, ActionDefinition>): fc.Arbitrary<Step> {
  const actions = Object.entries(definitions).map(([kind, { weight, arbitrary }]) => ({
    weight,
    arbitrary: arbitrary.map((parameters) => ({ kind, ...(parameters as object) })),
  }))
  return fc.record({
    actor: fc.nat(ACTOR_COUNT - 1),
    afterMs: fc.constantFrom(0, 0, 0, 20, 60, 300),
    action: fc.oneof(...actions),
  })
}

export interface Feature extends FeatureDefinition<Record<string, ActionDefinition>> {
  stepArbitrary: fc.Arbitrary<Step>
}

/**
 * Defines a group of swarm actions with their own reference model. Features run concurrently in one world, so each must
 * restrict its policies, accounts and budgets to a repository of its own.
 */
export function defineFeature<Actions extends Record<string, ActionDefinition>>(
  definition: FeatureDefinition<Actions>,
): Feature {
  return { ...definition, stepArbitrary: createStepArbitrary(definition.actions) } as Feature
}

export async function runSteps(
  { sleep }: World,
  steps: readonly Step[],
  actions: Record<string, (parameters: never) => Promise<unknown>>,
): Promise<void> {
  const actors = Array.from({ length: ACTOR_COUNT }, async (_, actor) => {
    for (const { afterMs, action } of steps.filter((step) => step.actor === actor)) {
      await sleep(afterMs)
      await actions[action.kind]?.(action as never)
    }
  })
  await Promise.all(actors)
}
