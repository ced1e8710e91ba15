import type { InvariantName } from './invariants/invariant.ts'
import type { StoreKind, World } from './world.ts'

export interface Scenario {
  /** One sentence that states the property that holds for every seed. */
  guarantee: string
  /** The ADR decisions that specify the guarantee, such as `0140 D4`. */
  adr?: readonly string[]
  /** Short names of the requirements that the scenario checks. */
  proves?: readonly string[]
  /** Coverage marks that at least one run must reach, so that the scenario does not pass vacuously. */
  sometimes?: readonly string[]
  /** Invariants that are disabled because the scenario violates them deliberately. */
  waives?: readonly InvariantName[]
  /** The gateway stores to run on; only `file` by default. A sweep enumerates them, and each seed picks one. */
  stores?: readonly StoreKind[]
  /** The default number of seeds in a sweep. */
  seeds?: number
  run(world: World): Promise<void>
}

export type NamedScenario = Scenario & {
  name: string
  /** The command-line argument that selects the scenario, if it differs from `name`. */
  source?: string
}

/** Returns `definition` unchanged. It provides type checking for a scenario module. */
export const scenario = (definition: Scenario): Scenario => definition
