import type { CheckOptions } from '../../world/check.ts'

/** These have hundreds to thousands of cases, which `hfroute sim run` and CI enumerate. Here, seeds sample them. */
const SAMPLED_SCENARIOS = [
  'crash-inside-recovery',
  'fault-anywhere-in-a-repair',
  'disk-error-anywhere-in-an-edit',
  'disk-error-inside-recovery',
]

/** Returns how `npm test` sweeps the scenario `name`. */
export const getTestOptions = (name: string): CheckOptions =>
  SAMPLED_SCENARIOS.includes(name) ? { enumerate: false, seeds: 40 } : {}
