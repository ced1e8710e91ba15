import type { Mutant } from '../mutant.ts'

export default [
  {
    name: 'the canary routes direct spawns through the gateway',
    file: 'src/factory/spawn/plan.ts',
    find: "mode !== 'off' && legacy.transport === 'gateway'",
    replace: "mode !== 'off'",
    expectedScenario: 'canary-stays-in-bounds',
  },
  {
    name: 'arming one repository arms them all',
    file: 'src/factory/enforcement/mode.ts',
    find: 'getCanaryRepository(settings) === repo',
    replace: 'getCanaryRepository(settings) !== null',
    expectedScenario: 'canary-off-byte-identical',
  },
  {
    name: 'a key is bound to an alias, not to the id that the CLI sends',
    file: 'src/factory/spawn/mint-request.ts',
    find: 'effective_model: planResult.model',
    replace: 'effective_model: decision.effective_model ?? planResult.model',
    expectedScenario: 'armed-without-policy-moves-nothing',
  },
  {
    name: 'an alias bypasses a provider lock',
    file: 'src/factory/spawn/model-binding.ts',
    find: 'if (mismatch) return mismatch',
    replace: '',
    expectedScenario: 'refusal-precedes-credential',
  },
  {
    name: 'a token from a held mint is used',
    file: 'src/factory/spawn/lease.ts',
    find: "key && decision?.outcome === 'selected' &&",
    replace: 'key &&',
    expectedScenario: 'odd-mint-replies',
  },
  {
    name: 'a lost mint response leaks its lease',
    file: 'src/factory/spawn/lease.ts',
    find: 'if (orphan) await revokeKey(keyClient, orphan.key_id)',
    replace: '',
    expectedScenario: 'gateway-trouble-at-spawn',
  },
  {
    name: 'a failed launch skips the revocation',
    file: 'src/factory/spawn/spawner.ts',
    find: '.finally(releaseLease)',
    replace: '',
    expectedScenario: 'every-ending-revokes',
  },
  {
    name: 'a shadow record is appended to a torn line',
    file: 'src/factory/workspace/chain-append.ts',
    find: 'if (completeBytes < sizeBytes) await file.truncate(completeBytes)',
    replace: '',
    expectedScenario: 'shadow-disk-trouble',
  },
  {
    name: "a child inherits the gateway's settings",
    file: 'src/factory/spawn/child-env.ts',
    find: "name.startsWith('GATEWAY_') ||",
    replace: '',
    expectedScenario: 'child-inherits-no-secret',
  },
  {
    name: 'the blast radius reports a route change as a pin',
    file: 'src/factory/enforcement/blast-radius.ts',
    find: "result.modelChanged || after.account_id !== account_id ? 'move' : 'pin'",
    replace: "after.account_id !== account_id ? 'move' : 'pin'",
    expectedScenario: 'blast-radius-matches-spawns',
  },
] satisfies Mutant[]
