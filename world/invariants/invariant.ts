import type { SimulationContext } from '../core/context.ts'
import type { World } from '../world.ts'

export type InvariantName =
  | 'one-lease-per-attempt'
  | 'acknowledged-key-survives'
  | 'revoked-key-stays-dead'
  | 'aborted-key-stops'
  | 'upstream-sees-bound-model'
  | 'refusal-sends-nothing'
  | 'account-is-within-lease'
  | 'billed-at-most-once'
  | 'response-is-from-one-attempt'
  | 'disabled-account-gets-nothing'
  | 'no-secret-leaks'
  | 'guardrails-hold'
  | 'unenforced-spawn-is-unchanged'
  | 'revisions-only-rise'
  | 'acknowledged-write-survives'
  | 'writes-hold-their-lock'
  | 'nothing-forwarded-while-ledger-down'
  | 'one-record-per-revision'
  | 'no-open-journal'
  | 'one-row-per-request'
  | 'cost-equals-bill'
  | 'nothing-in-flight'
  | 'forwarded-request-has-a-row'
  | 'overspend-below-one-request'
  | 'no-refusal-while-money-remains'
  | 'no-reservation-outlives-request'
  | 'spent-equals-ledger'

/** Invariants inspect network traffic and disk contents, never the internal state of the code under test. */
export interface InvariantContext {
  context: SimulationContext
  world: World
  reportViolation(name: InvariantName, message: string): void
}
