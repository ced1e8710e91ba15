import assert from 'node:assert/strict'
import type { Action } from '../../src/console/state/actions.ts'
import { isStaleRevision } from '../../src/console/state/api.ts'
import { buildPinPolicy, REPO, scenario } from '../../world/index.ts'
import { buildViewSearch, openTab } from './_tab.ts'

export default scenario({
  guarantee: 'Enforcement is switched on only at the revisions whose blast radius the operator saw.',
  adr: ['0141 D5'],
  seeds: 1,
  async run(world) {
    const { factory, choose, sleep } = world
    const kind = choose.each('action', ['arm', 'enable'])
    const action: Action = kind === 'arm' ? { kind, repo: REPO } : { kind, repos: 'all' }
    const tab = await openTab(world, buildViewSearch('canary'))
    const getMode = async () => (await factory.api('/api/gateway/enforcement')).json.repos[0].mode
    tab.setOperatorToken()
    tab.actions.propose(action)
    await tab.actions.confirm()
    assert.equal(await getMode(), 'off', 'the action was sent before its review had loaded')
    await tab.waitUntil(() => tab.actions.get().pending?.review)

    if (choose.each('scope', ['repository', 'host']) === 'repository')
      await factory.save(buildPinPolicy('stricter', 'glm-5.3'))
    else {
      const hostTab = await openTab(world, '?routingView=policies&scope=host')
      hostTab.setOperatorToken()
      await hostTab.draftPolicy({ id: 'stricter', guardrail: true, allowed_patterns: ['glm-*'] })
      await hostTab.waitForPreview()
      await hostTab.editor.save()
    }
    await sleep(31_000)
    await tab.actions.confirm()
    assert.deepEqual([isStaleRevision(tab.actions.get().pending?.failure ?? null), await getMode()], [true, 'off'])

    assert.equal(await tab.runAction(action), null)
    assert.equal(await getMode(), kind === 'arm' ? 'canary' : 'enforced')
    assert.equal(await tab.runAction({ kind: 'disable', repos: 'all' }), null)
    assert.equal(await getMode(), 'off')
  },
})
