// On a corrupt workspace, the policy commands reported the wrong cause, or dropped policies silently.
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { expect, onTestFinished, test, vi } from 'vitest'
import { applyPolicyFile } from '../src/cli/policy/apply.ts'
import { listPolicies } from '../src/cli/policy/list.ts'
import { repairPolicies } from '../src/cli/policy/repair.ts'
import { rollBackPolicies } from '../src/cli/policy/write.ts'
import { getWorkspacePaths } from '../src/factory/workspace/paths.ts'

function createCorruptWorkspace(snapshotText: string) {
  const dataRoot = mkdtempSync(join(tmpdir(), 'hfroute-damage-'))
  const { directory, snapshot } = getWorkspacePaths(dataRoot, 'a/b')
  mkdirSync(directory, { recursive: true })
  writeFileSync(join(dataRoot, 'hfroute.json'), '{"repos": {"a/b": {}}}')
  writeFileSync(snapshot, snapshotText)
  const writeSpies = [process.stdout, process.stderr].map((stream) => vi.spyOn(stream, 'write').mockReturnValue(true))
  onTestFinished(() => {
    for (const spy of writeSpies) spy.mockRestore()
    rmSync(dataRoot, { recursive: true })
  })
  return { dataRoot, snapshot, readStoredPolicies: () => JSON.parse(readFileSync(snapshot, 'utf8')).policies }
}

test('a corrupt snapshot is not treated as revision 0', async () => {
  const { dataRoot } = createCorruptWorkspace('{"revision": 3,')
  const emptyFilePath = join(dataRoot, 'empty.json')
  writeFileSync(emptyFilePath, '[]')

  await expect(rollBackPolicies(0, { dataRoot, expectRevision: 3 })).rejects.toThrow('snapshot-corrupt')
  await expect(applyPolicyFile(emptyFilePath, { dataRoot })).rejects.toThrow('snapshot-corrupt')
})

test('an unreadable snapshot is reported as storage-unavailable', async () => {
  const { dataRoot, snapshot } = createCorruptWorkspace('')
  rmSync(snapshot)
  mkdirSync(snapshot)

  await expect(listPolicies({ dataRoot })).rejects.toThrow(/EISDIR.*storage-unavailable/)
})

test('a repair that would remove every policy requires --yes', async () => {
  const { dataRoot, snapshot, readStoredPolicies } = createCorruptWorkspace('{"policies": [{"id": "lock"')

  await expect(repairPolicies({ dataRoot, json: true })).rejects.toMatchObject({
    hint: expect.stringContaining('--yes'),
  })
  expect(readFileSync(snapshot, 'utf8')).toContain('lock')

  await repairPolicies({ dataRoot, yes: true })
  expect(readStoredPolicies()).toEqual([])
})

test.each([
  ['{"policies": [{"id": "a"}],\n"policies": [{"id": "b"}]}', /policies\.json:2: policies is given twice/],
  ['{"policies": [\n{"id": "a"}\n{"id": "b"}]}', /policies\.json:3: /],
  ['{"policies": [\n{"id": "a", "priorty": 1}]}', /policies\.json:2: policies\[0\]\.priorty/],
])('--adopt reports the line number of the error in %j', async (text, expectedError) => {
  await expect(repairPolicies({ ...createCorruptWorkspace(text), adopt: true })).rejects.toThrow(expectedError)
})

test('--adopt accepts comments, a trailing comma and uppercase values', async () => {
  const { dataRoot, readStoredPolicies } = createCorruptWorkspace(
    '{"policies": [\r\n// Ours.\r\n{"id": "a", "match": {"repo_classes": ["Client"]}},\r\n]}',
  )

  await repairPolicies({ dataRoot, adopt: true })

  expect(readStoredPolicies()).toMatchObject([{ id: 'a', match: { repo_classes: ['client'] } }])
})
