import assert from 'node:assert/strict'
import { buildPinPolicy, scenario } from '../../world/index.ts'
import { buildViewSearch, isSave, openTab } from './_tab.ts'

export default scenario({
  guarantee: 'A save whose response is lost is sent once, and is reported as saved when a poll shows that it was.',
  adr: ['0140 D3', '0140 D9'],
  proves: ['conflict-never-retried', 'editor-pins-revision'],
  seeds: 1,
  async run(world) {
    const { network, factory, choose, sleep } = world
    await factory.save(buildPinPolicy('existing', 'glm-5.3'))
    const kind = choose.each('edit', ['create', 'create, then more typing', 'disable', 'rollback'])
    const tab = await openTab(world, buildViewSearch(kind === 'rollback' ? 'audit' : 'policies'))
    const editor = kind === 'rollback' ? tab.rollback : tab.editor
    tab.setOperatorToken()
    await tab.waitUntilLoaded()
    if (kind === 'disable') editor.open({ kind, id: 'existing' })
    else if (kind === 'rollback') editor.open({ kind, target: 0 })
    else await tab.draftPolicy({ id: 'once', priority: '1', roles: ['planner', 'reviewer'] })
    await tab.waitForPreview(editor)
    if (choose.each('the response', ['is reset', 'never comes']) === 'is reset') network.loseReply(isSave)
    else network.holdReply(isSave)

    await Promise.all([editor.save(), editor.save()])
    if (kind === 'create, then more typing') {
      // A poll confirms the save at once if its response was withheld for longer than the poll interval.
      if (editor.get().edit === null) return
      editor.updateDraft({ priority: '2', roles: ['planner'] })
      await tab.waitUntil(() => tab.getRevision() === 2)
      editor.rebase()
      await tab.waitForPreview()
      await editor.save()
      const { priority, match } = factory
        .audit()
        .at(-1)
        .policies.find(({ id }: { id: string }) => id === 'once')
      return assert.deepEqual([priority, match.roles], [2, ['planner']])
    }
    await sleep(6000)

    assert.deepEqual([tab.getSaveRequests().length, factory.audit().length], [1, 2])
    assert.deepEqual(editor.get(), { edits: [], edit: null, saved: { revision: 2, actor: null } })
  },
})
