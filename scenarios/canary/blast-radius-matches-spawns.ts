import assert from 'node:assert/strict'
import {
  type BlastRadius,
  type BlastRadiusRow,
  computeBlastRadius,
} from '../../src/factory/enforcement/blast-radius.ts'
import { readSettings, requireRepository } from '../../src/factory/settings/settings.ts'
import type { Capability } from '../../src/factory/spawn/aliases.ts'
import { SpawnRefused } from '../../src/factory/spawn/spawner.ts'
import { createSnapshotReader } from '../../src/factory/workspace/read.ts'
import { DATA_ROOT, REPO, scenario, type World } from '../../world/index.ts'
import { getLastItem, trySpawn } from '../spawn/_support.ts'
import { inheritedEnvArbitrary, policySetArbitrary, settingsOverridesArbitrary } from './_arbitraries.ts'

/** Identifies a row by its spawn, so that a saved regression selects the same row after others are added. */
const formatRowName = ({ principal, face, asks, requirement }: BlastRadiusRow): string =>
  `${principal} ${face} ${asks || 'default'} ${requirement.value}`

export default scenario({
  guarantee: 'The blast radius computed before arming matches the routes that spawns take before and after arming.',
  adr: ['0141 Intro'],
  proves: ['blast-radius-lists-moves'],
  sometimes: ['move', 'refuse', 'pin'],
  seeds: 15,
  async run(world) {
    const { factory, choose, reached } = world
    factory.configure(choose.from('settings', settingsOverridesArbitrary))
    factory.env = { ...factory.env, ...choose.from('environment', inheritedEnvArbitrary) }
    for (const policy of choose.from('policies', policySetArbitrary)) await factory.save(policy)

    const radius: BlastRadius = await factory.host.run(async ({ disk }) => {
      const settings = await readSettings(disk, DATA_ROOT)
      const snapshot = await createSnapshotReader(disk, DATA_ROOT, REPO)()
      return computeBlastRadius({ settings, repo: requireRepository(settings, REPO), snapshot, env: factory.env })
    })
    const sampledRows = ['move', 'refuse', 'pin'].flatMap((effect) => {
      const rows = radius.rows.filter((row) => row.effect === effect)
      const rowName = choose.oneOf(`${effect} row`, rows.map(formatRowName))
      return rows.find((row) => formatRowName(row) === rowName) ?? []
    })

    for (const row of sampledRows) assert.deepEqual(await spawnBlastRow(world, row), row.before)
    await factory.arm()
    for (const row of sampledRows) {
      assert.deepEqual(await spawnBlastRow(world, row), row.effect === 'refuse' ? row.reason : row.after)
      if (row.effect !== 'refuse') assert.equal(row.after.model !== row.before.model, row.effect === 'move')
      reached(row.effect)
    }
  },
})

/** Runs the spawn that a `BlastRow` describes. Returns the upstream model and account, or the rejection reason. */
async function spawnBlastRow(
  world: World,
  { face: invocationMode, principal, asks: requestedModel, requirement, only_with_provider_flag }: BlastRadiusRow,
) {
  const outcome = await trySpawn(world, invocationMode, {
    argv: requestedModel ? ['claude', '--model', requestedModel] : ['claude'],
    role: principal,
    provider: only_with_provider_flag ? 'gateway' : undefined,
    capability: requirement.kind === 'capability' ? (requirement.value as Capability) : undefined,
  })
  if (outcome instanceof SpawnRefused) return outcome.reason
  assert.equal(outcome.exitCode, 0)
  const { model, lane: provider, from } = getLastItem(world.upstream.requests)
  assert.equal(from, 'gateway')
  return { model, account_id: `legacy-${provider}` }
}
