import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { createEmptyDraft, mergeDraftVersions } from './draft.ts'
import { mergeThreeWay } from './merge.ts'

const NAMES = [...'abcde']
const LIST_FIELDS = ['roles', 'principal_ids', 'allowed_patterns', 'account_pool', 'fallback_on']
const WILDCARD_FIELDS = LIST_FIELDS.filter((field) => field !== 'fallback_on')
const PROPERTY_OPTIONS = { seed: 1, numRuns: 300 }

const listArbitrary = fc.shuffledSubarray(NAMES)
const buildMapping = (value, effective_model, fallback_models) => ({
  requirement: { kind: 'concrete_model', value },
  effective_model,
  fallback_models,
})
const mappingsArbitrary = fc.uniqueArray(
  fc
    .tuple(fc.constantFrom(...NAMES), fc.constantFrom('x', 'y', 'z'), fc.constantFrom(undefined, ['p'], ['p', 'q']))
    .map((fields) => buildMapping(...fields)),
  { selector: ({ requirement }) => requirement.value },
)
const fieldArbitraries = {
  priority: fc.constantFrom('1', '2', '3'),
  requirement_map: mappingsArbitrary,
  ...Object.fromEntries(LIST_FIELDS.map((field) => [field, listArbitrary])),
}
const changeArbitrary = fc.record(fieldArbitraries, { requiredKeys: [] })
const versionsArbitrary = fc
  .tuple(fc.record(fieldArbitraries), changeArbitrary, changeArbitrary)
  .map(([fields, localChange, remoteChange]) => {
    const base = { ...createEmptyDraft(), ...fields }
    return { base, local: { ...base, ...localChange }, remote: { ...base, ...remoteChange } }
  })

const mergeDrafts = (versions, choices) => mergeThreeWay(versions, mergeDraftVersions, choices)
const assertForAllVersions = (check) =>
  fc.assert(
    fc.property(versionsArbitrary, (versions) => void check(versions)),
    PROPERTY_OPTIONS,
  )
const hasConflict = (conflicts, ...prefix) =>
  conflicts.some(({ path }) => prefix.every((name, index) => path[index] === name))

test('if only one side changed, or both alike, the result is that side', () =>
  assertForAllVersions(({ base, local }) => {
    for (const versions of [
      { base, local, remote: base },
      { base, local: base, remote: local },
      { base, local, remote: local },
    ])
      expect(mergeDrafts(versions)).toEqual({ merged: local, conflicts: [] })
  }))

test('without a conflict, a list has exactly the additions and removals of both sides', () =>
  assertForAllVersions((versions) => {
    const { merged, conflicts } = mergeDrafts(versions)
    for (const field of LIST_FIELDS.filter((name) => !hasConflict(conflicts, name))) {
      const [base, local, remote] = Object.values(versions).map((draft) => new Set(draft[field]))
      const expected = local.intersection(remote).union(local.union(remote).difference(base))
      expect(merged[field].toSorted()).toEqual([...expected].sort())
    }
  }))

test('a merge never widens a list to "any" unless a side did, or the operator is asked', () =>
  assertForAllVersions((versions) => {
    const { merged } = mergeDrafts(versions)
    for (const field of WILDCARD_FIELDS.filter((name) => merged[name].length === 0))
      expect(Math.min(versions.local[field].length, versions.remote[field].length)).toBe(0)
  }))

test("each side's change to a mapping is in the result, or in a conflict", () =>
  assertForAllVersions((versions) => {
    const { merged, conflicts } = mergeDrafts(versions)
    for (const name of NAMES.filter((value) => !hasConflict(conflicts, 'requirement_map', `concrete_model:${value}`))) {
      const getModel = (draft) =>
        draft.requirement_map.find(({ requirement }) => requirement.value === name)?.effective_model
      for (const side of [versions.local, versions.remote])
        if (getModel(side) !== getModel(versions.base)) expect(getModel(merged)).toBe(getModel(side))
    }
  }))

test('without a conflict, the account pool keeps the order of a side that reordered it', () =>
  assertForAllVersions((versions) => {
    const { merged, conflicts } = mergeDrafts(versions)
    if (hasConflict(conflicts, 'account_pool')) return
    const [base, local, remote] = Object.values(versions).map(({ account_pool }) => account_pool)
    const getOrder = (pool) => pool.filter((id) => [base, local, remote].every((other) => other.includes(id))).join()
    for (const side of [local, remote])
      if (getOrder(side) !== getOrder(base)) expect(getOrder(merged.account_pool)).toBe(getOrder(side))
  }))

test('the same conflicts are found from either side, and a choice takes that side', () =>
  assertForAllVersions(({ base, local, remote }) => {
    const listPaths = (versions) =>
      mergeDrafts(versions)
        .conflicts.map(({ path }) => path.join())
        .sort()
    expect(listPaths({ base, local, remote })).toEqual(listPaths({ base, local: remote, remote: local }))
    const { conflicts } = mergeDrafts({ base, local, remote })
    for (const [side, draft] of Object.entries({ local, remote })) {
      const { merged } = mergeDrafts({ base, local, remote }, Object.fromEntries(conflicts.map(({ id }) => [id, side])))
      for (const { path } of conflicts.filter((conflict) => conflict.path.length === 1))
        expect(merged[path[0]]).toEqual(draft[path[0]])
    }
  }))

test.each([
  ['both add', 'roles', ['a', 'ab', 'ac'], 'acb'],
  ['both narrow "any"', 'roles', ['', 'b', 'c'], 'cb'],
  ['one adds and one removes', 'roles', ['ab', 'abc', 'b'], 'bc'],
  ['each removes the other entry', 'roles', ['ab', 'a', 'b'], 'conflict'],
  ['one widens to "any" and one adds', 'roles', ['a', '', 'ab'], 'conflict'],
  ['one prepends and one reorders', 'account_pool', ['ab', 'cab', 'ba'], 'bca'],
  ['both reorder', 'account_pool', ['abc', 'bac', 'acb'], 'conflict'],
])('%s in %s', (_, field, lists, expected) => {
  const [base, local, remote] = lists.map((letters) => ({ ...createEmptyDraft(), [field]: [...letters] }))
  const { merged, conflicts } = mergeDrafts({ base, local, remote })
  expect(conflicts.length > 0 ? 'conflict' : merged[field].join('')).toBe(expected)
})

test('two unfinished mappings with the same key both survive', () => {
  const buildDraft = (...requirement_map) => ({ ...createEmptyDraft(), requirement_map })
  const versions = {
    base: buildDraft(),
    local: buildDraft(buildMapping('', 'x'), buildMapping('', 'y')),
    remote: buildDraft(buildMapping('a', 'z')),
  }
  expect(mergeDrafts(versions).merged.requirement_map.map(({ effective_model }) => effective_model)).toEqual([
    'z',
    'x',
    'y',
  ])
})

test('a choice lapses when the other side changes the value again', () => {
  const [base, local, remote, newer] = ['1', '2', '3', '4'].map((priority) => ({ ...createEmptyDraft(), priority }))
  const [{ id }] = mergeDrafts({ base, local, remote }).conflicts
  expect(mergeDrafts({ base, local, remote: newer }).conflicts[0].id).not.toBe(id)
})
