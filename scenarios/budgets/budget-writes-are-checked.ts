import assert from 'node:assert/strict'
import { CONTROL_TOKEN, OPERATOR_TOKEN, scenario } from '../../world/index.ts'
import { BOTH_STORES, startFleet } from './_support.ts'

const INVALID_BODIES: Array<[body: object, field: string]> = [
  [{ limit_usd: -1 }, 'limit_usd'],
  [{ limit_usd: '500' }, 'limit_usd'],
  [{}, 'limit_usd'],
  [{ limit_usd: 1, time_zone: 'Europe/Berln' }, 'time_zone'],
  [{ limit_usd: 1, limit: 2 }, 'limit'],
  [{ limit_usd: 1, match: { repos: ['acme/x'] } }, 'repos'],
  [{ limit_usd: 1, match: { principal_ids: [' '] } }, 'principal_ids'],
  [{ limit_usd: 1, max_concurrent_requests: 0 }, 'max_concurrent_requests'],
  [{ limit_usd: 1, id: 'other' }, 'id'],
]

export default scenario({
  guarantee:
    'Only the operator writes budgets. A write is validated, audited and durable, and a refused one changes nothing.',
  stores: BOTH_STORES,
  seeds: 1,
  async run(world) {
    const { gateway, budgets } = world
    const [, second] = await startFleet(world)
    const path = '/control/v3/budgets/team'
    for (const [body, field] of INVALID_BODIES) {
      const { status, json } = await budgets.send('PUT', 'team', body)
      assert(status === 422 && json.detail.includes(field), `${status} ${json.detail} does not name ${field}`)
    }
    assert.equal((await budgets.send('PUT', 'team', { limit_usd: 1, match: { models: [OPERATOR_TOKEN] } })).status, 422)
    assert.equal((await gateway.send(CONTROL_TOKEN, { method: 'PUT', path, body: { limit_usd: 1 } })).status, 403)
    assert.equal((await budgets.send('DELETE', 'team')).status, 404)
    assert.deepEqual(await budgets.list(), [])

    const match = { repo_ids: ['git@github.com:Acme/Project-X.git', 'Other/*'] }
    const budget = await budgets.set({ id: 'team', limit_usd: 5, time_zone: 'europe/berlin', match })
    assert.deepEqual(
      [budget.match.repo_ids, budget.time_zone, budget.period],
      [['acme/project-x', 'other/*'], 'Europe/Berlin', 'month'],
    )
    assert.equal(
      (await budgets.send('PUT', 'team', { limit_usd: 9, expected_revision: 0 }, second)).json.code,
      'stale-revision',
    )
    assert.equal(
      (await budgets.send('DELETE', 'team?expected_revision=0', undefined, second)).json.code,
      'stale-revision',
    )
    gateway.host.powerCut()
    await gateway.start()
    assert.deepEqual(await budgets.list(second), [budget])
    assert.deepEqual((await gateway.control('GET', '/control/v3/budgets?id=other')).json.budgets, [])

    await budgets.remove('team', second)
    const { entries } = (await gateway.control('GET', '/control/v3/audit')).json
    assert.deepEqual(
      entries.map(({ before, after }: Record<string, typeof budget>) => [before?.limit_usd, after?.limit_usd]),
      [
        [5, undefined],
        [undefined, 5],
      ],
    )
  },
})
