import assert from 'node:assert/strict'
import { buildPinPolicy, scenario } from '../../world/index.ts'
import { buildViewSearch, openTab } from './_tab.ts'

export default scenario({
  guarantee:
    'A new policy whose id is in use can continue as an update, and an edit that changes nothing is not saved.',
  adr: ['0140 D3', '0140 D9'],
  seeds: 1,
  async run(world) {
    const { factory, choose } = world
    const savePolicy = () => factory.save(buildPinPolicy('taken', 'glm-5.3', { roles: ['planner'] }))
    const isConcurrent = choose.each('the id is taken', ['before', 'during']) === 'during'
    if (!isConcurrent) await savePolicy()
    const tab = await openTab(world, buildViewSearch('policies'))
    tab.setOperatorToken()
    await tab.draftPolicy({ id: 'taken', roles: ['reviewer'] })
    if (isConcurrent) await savePolicy()
    await tab.waitUntil(() => tab.getRevision() === 1)

    tab.editor.rebase()
    await tab.waitForPreview()
    await tab.editor.save()
    const { kind, policies } = factory.audit().at(-1)
    assert.deepEqual(
      [kind, policies[0].match.roles, policies[0].action.provider_lock],
      ['update', ['planner', 'reviewer'], 'zai-harness'],
    )

    await tab.waitUntil(() => tab.getRevision() === 2)
    await tab.editPolicy('taken', {})
    await tab.waitForPreview()
    assert.equal(tab.getSaveBlocker(), 'unchanged')
    await tab.editor.save()
    tab.navigate({ view: 'audit' })
    await tab.waitUntilLoaded()
    tab.rollback.open({ kind: 'rollback', target: 2 })
    await tab.waitForPreview(tab.rollback)
    assert.equal(tab.getSaveBlocker(tab.rollback), 'unchanged')
    await tab.rollback.save()
    assert.equal(factory.audit().length, 2)

    // The reverse: a policy that is removed during its edit continues as a new one.
    tab.navigate({ view: 'policies' })
    await tab.editPolicy('taken', { priority: '5' })
    await factory.mutate({ kind: 'rollback', target_revision: 0, expected_revision: 2 })
    await tab.waitUntil(() => tab.getRevision() === 3)
    tab.editor.rebase()
    await tab.waitForPreview()
    await tab.editor.save()
    assert.deepEqual([factory.audit().at(-1).kind, factory.audit().at(-1).policies[0].priority], ['create', 5])
  },
})
