import type { Feature } from '../_feature.ts'
import aborts from './aborts.ts'
import accounts from './accounts.ts'
import apis from './apis.ts'
import budgets from './budgets.ts'
import enforcement from './enforcement.ts'
import keys from './keys.ts'
import lifecycle from './lifecycle.ts'
import policy from './policy.ts'
import spawns from './spawns.ts'
import wire from './wire.ts'

/** Each run of the swarm selects one or two of these. */
export const FEATURES: readonly Feature[] = [
  // One per line, in the order in which they were added.
  keys,
  policy,
  apis,
  accounts,
  enforcement,
  spawns,
  budgets,
  aborts,
  wire,
  lifecycle,
]
