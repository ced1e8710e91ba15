import assert from 'node:assert/strict'
import { canRollBack, getChainStatus } from '../../src/console/state/chain-status.ts'
import { POLL_INTERVAL_MS } from '../../src/console/state/queries.ts'
import { buildPinPolicy, scenario } from '../../world/index.ts'
import { buildViewSearch, openTab } from './_tab.ts'

export default scenario({
  guarantee: 'A rollback is previewed and saved from a chain that verifies, and withdrawn when the chain breaks.',
  adr: ['0140 D5', '0140 D9'],
  proves: ['rollback-needs-verified-chain'],
  seeds: 3,
  async run(world) {
    const { factory, sleep } = world
    await factory.save(buildPinPolicy('rule', 'glm-5.2'))
    await factory.save(buildPinPolicy('rule', 'glm-5.3'))
    const tab = await openTab(world, buildViewSearch('audit'))
    const { queries, rollback } = tab
    assert.equal(canRollBack(queries.audit.get()), false)
    await tab.waitUntilLoaded()
    assert.equal(canRollBack(queries.audit.get()), true)

    tab.setOperatorToken()
    rollback.open({ kind: 'rollback', target: 1 })
    await tab.waitForPreview(rollback)
    const { result } = tab.getEdit(rollback).preview ?? {}
    const routeChanges = result?.ok
      ? result.data.moves.map(({ before, after }) => `${before.effective_model} ${after.effective_model}`)
      : []
    assert.deepEqual([...new Set(routeChanges)], ['glm-5.3 glm-5.2'])
    await rollback.save()
    await tab.waitUntil(() => tab.getRevision() === 3)

    rollback.open({ kind: 'rollback', target: 2 })
    await tab.waitForPreview(rollback)
    const { files } = factory.host
    files.write(
      factory.getPaths().audit,
      files.read(factory.getPaths().audit)?.replace('"operator"', '"somebody else"') ?? '',
    )
    await sleep(2 * POLL_INTERVAL_MS.policy)

    assert.deepEqual([getChainStatus(queries.audit.get()), canRollBack(queries.audit.get())], ['broken', false])
    assert.equal(rollback.getEditBase(), null)
    await rollback.save()
    assert.equal(tab.getSaveRequests().length, 1)
  },
})
