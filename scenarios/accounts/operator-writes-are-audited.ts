import assert from 'node:assert/strict'
import type { AuditView } from '../../src/protocol/operator.ts'
import { OPERATOR_TOKEN, scenario } from '../../world/index.ts'
import { getPeerReplica } from './_support.ts'

export default scenario({
  guarantee:
    'Operator writes on any replica form one gapless audit history, and of those that cite one revision exactly one succeeds.',
  stores: ['file', 'postgres'],
  seeds: 3,
  async run(world) {
    const { gateway, race } = world
    await gateway.start({ GATEWAY_OPERATOR_ID: 'ada' })
    const peer = getPeerReplica(world)
    await peer.ensureStarted()
    const putState = (index: number, body: object, accountId = 'legacy-anthropic') =>
      (index % 2 ? peer : gateway).send(OPERATOR_TOKEN, {
        method: 'PUT',
        path: `/control/v3/accounts/${accountId}/state`,
        body,
      })
    const getAudit = async (query = ''): Promise<AuditView> =>
      (await peer.control('GET', `/control/v3/audit${query}`)).json

    const racers = await race(4, (index) => putState(index, { state: 'draining', expected_revision: 0 }))
    const outcomes = racers.map(({ status, json }) => `${status} ${json.revision ?? json.actual_revision}`)
    assert.deepEqual(outcomes.sort(), ['200 1', '409 1', '409 1', '409 1'])

    const writes = await race(4, (index) => putState(index, { state: index < 2 ? 'disabled' : 'enabled' }))
    assert.deepEqual(writes.map(({ json }) => json.revision).sort(), [2, 3, 4, 5])
    assert.match((await putState(0, { state: 'enabled' }, 'legacy-antropic')).json.detail, /legacy-anthropic/)
    assert.equal((await putState(0, { state: 'paused' })).status, 422)

    await peer.start()
    const { revision, entries } = await getAudit()
    assert.equal(revision, 5)
    for (const [index, entry] of entries.entries()) {
      assert.deepEqual(
        [entry.revision, entry.actor, entry.before],
        [5 - index, 'ada', entries[index + 1]?.after ?? null],
      )
    }
    assert.equal((await world.accounts.getView('legacy-anthropic', peer)).administrative_state, entries[0]?.after)

    const firstPage = await getAudit('?limit=3')
    const lastPage = await getAudit(`?limit=3&before=${firstPage.next_before}`)
    assert.deepEqual([...firstPage.entries, ...lastPage.entries], entries)
    assert.equal(lastPage.next_before, null)
  },
})
