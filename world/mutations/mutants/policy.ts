import type { Mutant } from '../mutant.ts'

export default [
  {
    name: 'the lower priority takes precedence',
    file: 'src/factory/policy/rank.ts',
    find: 'right.priority - left.priority',
    replace: 'left.priority - right.priority',
    expectedScenario: 'most-specific-policy-wins',
  },
  {
    name: 'conflict validation compares principals without normalization',
    file: 'src/factory/policy/conflicts.ts',
    find: 'match.principal_ids.map(normalizeName)',
    replace: 'match.principal_ids',
    expectedScenario: 'most-specific-policy-wins',
  },
  {
    name: 'an account is eligible for a model of another provider',
    file: 'src/factory/policy/accounts.ts',
    find: 'model === null || canServeModel(account, model)',
    replace: 'true',
    expectedScenario: 'policy-limits-hold',
  },
  {
    name: 'a glob pattern matches by prefix',
    file: 'src/protocol/glob.ts',
    find: 'const token = tokens[tokenIndex]',
    replace: 'const token = tokens[tokenIndex]; if (!token) return true',
    expectedScenario: 'policy-limits-hold',
  },
  {
    name: 'a matrix cell with no matching policy is shown as held',
    file: 'src/factory/policy/route-summary.ts',
    find: "policy_source !== 'managed-policy'",
    replace: "policy_source === 'legacy-compatibility'",
    expectedScenario: 'matrix-shows-before-saving',
  },
  {
    name: 'a duplicate canary key in hfroute.json is accepted',
    file: 'src/io/document/document.ts',
    find: 'sourceKeyCount === countKeys(value)',
    replace: 'sourceKeyCount >= countKeys(value)',
    expectedScenario: 'broken-settings-never-disarm',
  },
  {
    name: 'hfroute.json is read after its lock is released',
    file: 'src/factory/settings/edit.ts',
    find: 'try { return await callback(path)',
    replace: 'await lock?.release(); if (lock) lock.release = async () => {}; try { return await callback(path)',
    expectedScenario: 'settings-edits-take-turns',
  },
  {
    name: 'a retried disarm skips the write of an unsynced edit',
    file: 'src/factory/enforcement/switches.ts',
    find: 'await replaceFile(disk, path, buildText(false))',
    replace: 'if (changedEntries.length > 0) await replaceFile(disk, path, buildText(false))',
    expectedScenario: 'settings-edit-is-atomic',
  },
] satisfies Mutant[]
