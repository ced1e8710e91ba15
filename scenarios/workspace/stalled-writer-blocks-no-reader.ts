import assert from 'node:assert/strict'
import { buildPinPolicy, scenario } from '../../world/index.ts'
import { createWorkspaceFixture, matchDiskOperation, POLICIES_PATH } from './_fixture.ts'

export default scenario({
  guarantee:
    'While a write is blocked on disk, other requests are served, and an audit read waits at most 2 s and reports no corruption.',
  adr: ['0140 Cons'],
  proves: ['slow-disk-does-not-block', 'history-waits-for-writer', 'history-never-hangs'],
  seeds: 3,
  async run({ factory, elapsedMs, sleep }) {
    const fixture = createWorkspaceFixture(factory)
    const fetchAuditLog = async () => (await factory.api(`${POLICIES_PATH}/audit`)).json
    await factory.save(buildPinPolicy('main', 'glm-1'))

    const diskHold = factory.host.faults.hold(matchDiskOperation('write', 'policy-audit.jsonl'))
    const pendingSave = factory.save(buildPinPolicy('main', 'glm-2'))
    await diskHold.arrived
    const completeAuditText = fixture.files.read(fixture.paths.audit) ?? ''
    fixture.files.append(fixture.paths.audit, '{"payload":{"actor":"oper')

    const startMs = elapsedMs()
    const body = { kind: 'disable', expected_revision: 2, policy_id: 'main' }
    assert.equal((await factory.api('/healthz')).status, 200)
    assert.equal((await factory.api(POLICIES_PATH)).json.revision, 2)
    assert.equal((await factory.api(`${POLICIES_PATH}/preview?brief=1`, { body })).json.writable, true)
    assert(elapsedMs() - startMs < 1500, 'a read waited for the lock')

    const auditStartMs = elapsedMs()
    const auditAfterTimeout = await fetchAuditLog()
    assert.equal(Math.floor((elapsedMs() - auditStartMs) / 1000), 2)
    assert.deepEqual(
      [auditAfterTimeout.verified, auditAfterTimeout.record_count, auditAfterTimeout.transaction_open],
      [true, 1, true],
    )

    const pendingAudit = fetchAuditLog()
    await sleep(1000)
    fixture.files.write(fixture.paths.audit, completeAuditText)
    diskHold.release()
    await pendingSave
    const { verified, record_count, transaction_open } = await pendingAudit
    assert.deepEqual([verified, record_count, transaction_open], [true, 2, false])
  },
})
