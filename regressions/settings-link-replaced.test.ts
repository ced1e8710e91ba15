// Arming, disarming or `init` replaced a symlinked hfroute.json with a regular file, and the link's target kept the old
// canary setting.
import { mkdirSync, mkdtempSync, readFileSync, readlinkSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { changeEnforcement } from '../src/factory/operations/change-enforcement.ts'
import { addRepository, getSettingsPath } from '../src/factory/settings/settings.ts'
import { nodePorts } from '../src/node/ports.ts'

const LINK_TARGET = '../shared.json'

function createLinkedDataRoots(count: number) {
  const directory = mkdtempSync(join(tmpdir(), 'hfroute-link-'))
  onTestFinished(() => rmSync(directory, { recursive: true }))
  const roots = Array.from({ length: count }, (_, index) => join(directory, `root-${index}`))
  for (const root of roots) {
    mkdirSync(root)
    symlinkSync(LINK_TARGET, getSettingsPath(root))
  }
  return { roots, target: join(directory, 'shared.json') }
}

test('edits follow the symlink, and are serialized across data roots that share the file', async () => {
  const { roots, target } = createLinkedDataRoots(4)
  writeFileSync(target, '{"repos": {"a/b": {}}, "gateway_enforcement_canary_repo": "a/b"}')

  await Promise.all(
    roots.map((root, index) =>
      index === 0
        ? changeEnforcement(
            { ports: nodePorts(), dataRoot: root },
            { change: { action: 'disarm' }, actor: 'alice', source: 'cli' },
          )
        : addRepository(nodePorts(), root, `a/${index}`),
    ),
  )

  expect(JSON.parse(readFileSync(target, 'utf8'))).toEqual({
    repos: { 'a/b': {}, 'a/1': {}, 'a/2': {}, 'a/3': {} },
    gateway_enforcement_canary_repo: '',
  })
  for (const root of roots) expect(readlinkSync(getSettingsPath(root))).toBe(LINK_TARGET)
})

test('a dangling symlink is not replaced by default, disarmed settings', async () => {
  const [root] = createLinkedDataRoots(1).roots
  await expect(addRepository(nodePorts(), root, 'a/b')).rejects.toThrow('links to a file that does not exist')
  expect(readlinkSync(getSettingsPath(root))).toBe(LINK_TARGET)
})
