import assert from 'node:assert/strict'
import { buildShadowReport } from '../../src/factory/enforcement/shadow-report.ts'
import { DATA_ROOT, type DiskOperation, REPO, scenario } from '../../world/index.ts'
import { listMintRequests } from './_support.ts'

const isShadowOperation = ({ path }: DiskOperation) => path.includes('shadow-decisions')
const isShadowSync = (operation: DiskOperation) => operation.call === 'sync' && isShadowOperation(operation)

export default scenario({
  guarantee:
    'No disk fault on the shadow log blocks a spawn, and afterwards its hash chain accepts records and verifies.',
  adr: ['0141 Cons'],
  proves: ['shadow-records-first'],
  sometimes: ['warned', 'crashed', 'torn'],
  async run(world) {
    const { factory, gateway, choose, reached } = world
    const { faults, files } = factory.host
    const failureMode = choose.each('trouble', ['full', 'error', 'crash', 'tear', 'hang', 'half a line', 'zeros'])
    await factory.arm()
    if (failureMode !== 'full') await factory.spawn()

    if (failureMode === 'half a line') files.append(factory.getPaths().shadow, '{"payload":{"actual":')
    if (failureMode === 'zeros') files.append(factory.getPaths().shadow, '\0\0\0"seq":1}\n')
    if (failureMode === 'full') faults.fill()
    if (failureMode === 'error') faults.failAnywhere({ match: isShadowOperation })
    if (failureMode === 'hang') faults.hold(isShadowOperation)
    let crash = failureMode === 'crash' ? faults.crashAnywhere() : null
    // `crashAnywhere` produces a torn record too rarely for a sweep to reach the `torn` mark reliably.
    if (failureMode === 'tear') crash = faults.crashAt(isShadowSync, 'torn-power-cut')
    const result = await factory.spawn().catch((error) => (crash?.injectedAt ? null : Promise.reject(error)))
    faults.clearFaults()

    if (result) assert.deepEqual([result.exitCode, result.route.enforced], [0, true])
    else reached('crashed')
    if (failureMode === 'full' || failureMode === 'hang')
      assert.match(result?.warnings.join() ?? '', /no shadow record/)
    if (result?.warnings.length) reached('warned')
    if (/[^\n]$/.test(files.read(factory.getPaths().shadow) ?? '')) reached('torn')

    const nextResult = await factory.spawn()
    assert.deepEqual([nextResult.warnings, await gateway.leases()], [[], []])
    factory.host.powerCut()
    const { chain } = await factory.host.run(({ disk }) => buildShadowReport(disk, DATA_ROOT, REPO))
    assert.deepEqual([chain.verified, chain.torn], [true, false])
    const recordedSpawnIds = factory.shadow().map(({ spawn_id }) => spawn_id)
    const exemptSpawnId = result?.warnings.length ? result.route.spawnId : null
    for (const { body } of listMintRequests(world))
      assert(
        recordedSpawnIds.includes(body.spawn_id) || body.spawn_id === exemptSpawnId,
        'a minted key has no shadow record',
      )
  },
})
