import assert from 'node:assert/strict'
import { RESPONSE_TIMEOUT_MS } from '../../src/console/state/api.ts'
import { canRollBack, getChainStatus } from '../../src/console/state/chain-status.ts'
import { POLL_INTERVAL_MS } from '../../src/console/state/queries.ts'
import { buildPinPolicy, DATA_ROOT, scenario } from '../../world/index.ts'
import { buildViewSearch, openTab } from './_tab.ts'

const SETTINGS_PATH = `${DATA_ROOT}/hfroute.json`

export default scenario({
  guarantee:
    'While the factory is unavailable, cached data is marked stale; a draft stays editable but cannot be saved.',
  adr: ['0140 D9'],
  proves: ['failed-feed-is-unavailable', 'dead-feed-outranks-loaded', 'no-claims-before-data'],
  seeds: 3,
  async run(world) {
    const { factory, network, choose, sleep } = world
    await factory.save(buildPinPolicy('kept', 'glm-5.3'))
    const [auditTab, editorTab] = [
      await openTab(world, buildViewSearch('audit')),
      await openTab(world, buildViewSearch('policies')),
    ]
    assert.equal(getChainStatus(auditTab.queries.audit.get()), 'unread')
    editorTab.setOperatorToken()
    await editorTab.draftPolicy({ id: 'half-typed', priority: '3' })
    await editorTab.waitForPreview()
    await auditTab.waitUntilLoaded()
    assert.equal(getChainStatus(auditTab.queries.audit.get()), 'verified')

    const failureMode = choose.each('failure mode', ['killed', 'silent', 'answers 503'])
    const settings = factory.host.files.read(SETTINGS_PATH) ?? ''
    if (failureMode === 'killed') factory.kill()
    if (failureMode === 'silent') network.partition('operator', 'factory')
    if (failureMode === 'answers 503') factory.host.files.write(SETTINGS_PATH, '{')
    const lateTab = await openTab(world, buildViewSearch('audit'))
    await sleep(POLL_INTERVAL_MS.policy + RESPONSE_TIMEOUT_MS + 1000)

    const auditState = auditTab.queries.audit.get()
    assert.equal(auditState.status, 'unavailable')
    assert.match(auditState.problem.detail, failureMode === 'answers 503' ? /hfroute\.json/ : /factory/)
    assert.equal(auditState.last?.data.records.length, 1)
    assert.deepEqual([getChainStatus(auditState), canRollBack(auditState)], ['not-re-read', false])
    const lateAuditState = lateTab.queries.audit.get()
    assert.deepEqual(
      [lateAuditState.status, lateAuditState.last, getChainStatus(lateAuditState)],
      ['unavailable', null, 'unread'],
    )
    editorTab.editor.updateDraft({ priority: '34' })
    assert.equal(editorTab.getSaveBlocker(), 'disconnected')
    await editorTab.editor.save()
    assert.deepEqual(editorTab.getSaveRequests(), [])

    network.heal()
    factory.host.files.write(SETTINGS_PATH, settings)
    if (!factory.isUp) await factory.start()
    await editorTab.waitUntil(() => editorTab.getSaveBlocker() === null)
    await editorTab.editor.save()
    const { diff, policies } = factory.audit().at(-1)
    assert.deepEqual([diff.added, policies[0].priority], [['half-typed'], 34])
    await auditTab.waitUntil(() => getChainStatus(auditTab.queries.audit.get()) === 'verified')
  },
})
