import assert from 'node:assert/strict'
import type { EnforcementAuditResponse } from '../../src/factory/api/wire.ts'
import { buildPinPolicy, OPERATOR_TOKEN, REPO, scenario } from '../../world/index.ts'
import { AUDIT_PATH, buildGuardrail, configureTwoRepositories, HOST, OTHER_REPO } from './_support.ts'

const PATH = '/api/gateway/enforcement'
const headers = { authorization: `Bearer ${OPERATOR_TOKEN}` }

export default scenario({
  guarantee:
    'Every change of enforcement is gated, cites the revisions reviewed and is audited; a broken audit log blocks only switching on.',
  adr: ['0140 D2', '0141 D5'],
  seeds: 1,
  async run(world) {
    const { factory } = world
    const sendChange = async (body: object, path = PATH, method = 'POST') => {
      const { status, json } = await factory.api(path, { method, body, headers })
      return status === 200 ? json : `${status} ${json.code}`
    }
    configureTwoRepositories(world)
    await factory.start({ HYDRAFLOW_OPERATOR_ID: 'alice' })
    const enableAll = { action: 'enable', repos: 'all' }
    assert.equal((await factory.api(PATH, { body: enableAll })).status, 401)
    assert.equal(await sendChange({ action: 'enable', repos: ['acme/typo'] }), '404 unknown-repo')

    for (const savePolicy of [
      () => factory.save(buildPinPolicy('own', 'glm-5.3')),
      () => factory.save(buildGuardrail({ provider_lock: 'anthropic' }), HOST),
    ]) {
      const { expected_revisions } = (await factory.api(`${PATH}/preview`)).json
      const { revision, host_revision } = (await factory.api(`/api/gateway/canary/blast-radius?repo=${REPO}`)).json
      await savePolicy()
      assert.equal(await sendChange({ ...enableAll, expected_revisions }), '409 stale-revision')
      const armBody = { repo: REPO, expected_revision: revision, expected_host_revision: host_revision }
      assert.equal(await sendChange(armBody, '/api/gateway/canary', 'PUT'), '409 stale-revision')
    }
    const { expected_revisions, repos } = (await factory.api(`${PATH}/preview`)).json
    assert.deepEqual(
      repos.map(({ counts }: { counts: { refuse: number } }) => counts.refuse > 0),
      [true, false],
    )
    await factory.arm()
    assert.deepEqual((await sendChange({ ...enableAll, expected_revisions })).enforced_repos, ['*'])
    assert.deepEqual((await sendChange({ action: 'disable', repos: [REPO] })).enforced_repos, [OTHER_REPO])
    factory.configure({ gateway_enforced_repos: [REPO] })
    assert.equal((await factory.api(`${PATH}/audit`)).json.matches_settings, false)
    await factory.disarm()
    await factory.disarm()

    const { records, verified, matches_settings }: EnforcementAuditResponse = (await factory.api(`${PATH}/audit`)).json
    assert.deepEqual(
      records.map(
        (record) => `${record.actor} ${record.source} ${record.change.action} ${record.follows_unaudited_change}`,
      ),
      ['operator cli arm false', 'alice api enable false', 'alice api disable false', 'operator cli disarm true'],
    )
    assert.deepEqual([verified, matches_settings], [true, true])
    const page = (await factory.api(`${PATH}/audit?limit=2&before=3`)).json
    assert.deepEqual([page.records[0].seq, page.records.length, page.next_before], [1, 2, 1])

    factory.host.files.append(AUDIT_PATH, 'damaged\n')
    assert.equal(await sendChange(enableAll), '503 storage-unavailable')
    const { enforced_repos, audit_problem } = await sendChange({ action: 'disable', repos: 'all' })
    assert.deepEqual(enforced_repos, [])
    assert.match(audit_problem, /last record is damaged/)
  },
})
