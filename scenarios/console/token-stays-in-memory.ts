import assert from 'node:assert/strict'
import { inspect } from 'node:util'
import { OPERATOR_TOKEN, REPO, scenario } from '../../world/index.ts'
import { buildViewSearch, openTab } from './_tab.ts'

export default scenario({
  guarantee: 'The operator token leaves the console only as the bearer token of a write; a rejected one is cleared.',
  adr: ['0140 D2', '0141 D5'],
  proves: ['browser-never-stores-token'],
  seeds: 3,
  async run(world) {
    const { factory, gateway, choose } = world
    await gateway.ensureStarted()
    const tab = await openTab(world, buildViewSearch('policies'))
    const observedStates: string[] = []
    const stores = [
      tab.urlState,
      tab.operator,
      tab.editor,
      tab.rollback,
      tab.actions,
      tab.budgetEditor,
      ...Object.values(tab.queries),
    ]
    for (const store of stores) store.subscribe(() => observedStates.push(JSON.stringify(store.get()), tab.getUrl()))
    await tab.draftPolicy({ id: 'rule' })
    await tab.waitForPreview()

    await tab.editor.save()
    assert.deepEqual(tab.getSaveRequests(), [])
    tab.operator.setToken('hfop_wrong')
    await tab.editor.save()
    assert.deepEqual([tab.operator.get(), factory.audit().length], ['refused', 0])

    tab.operator.setToken(
      choose.each('pasted as', [OPERATOR_TOKEN, ` export HYDRAFLOW_OPERATOR_TOKEN='${OPERATOR_TOKEN}'\n`]),
    )
    await tab.editor.save()
    tab.navigate({ view: 'canary' })
    for (const repo of [REPO, null]) {
      await tab.runAction(repo ? { kind: 'arm', repo } : { kind: 'disarm' })
      await tab.waitUntil(() => tab.queries.canary.get().last?.data.armed_repo === repo)
    }

    assert.equal(factory.audit().length, 1)
    const secret = OPERATOR_TOKEN.slice('hfop_'.length)
    const authorizedRequests = tab.requests.filter(({ headers }) => headers.authorization?.includes(secret))
    assert.deepEqual(
      authorizedRequests.map(({ method }) => method),
      ['POST', 'PUT', 'PUT'],
    )
    const otherOutputs = [
      observedStates,
      inspect(stores, { depth: null }),
      tab.requests.map(({ path, body }) => [path, body]),
    ]
    assert.equal(JSON.stringify(otherOutputs).includes(secret), false)
    assert.equal((await openTab(world, tab.getUrl())).operator.get(), 'none')
  },
})
