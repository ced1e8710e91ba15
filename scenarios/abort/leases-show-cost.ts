import assert from 'node:assert/strict'
import type { ActiveRoutesView, RecentRoutesView } from '../../src/protocol/views.ts'
import { scenario } from '../../world/index.ts'
import { COST_USD } from '../proxy/_support.ts'
import { openPausedStream } from './_support.ts'

export default scenario({
  guarantee: 'The route views show what each key has cost, across a restart, and can be sorted and filtered.',
  stores: ['file', 'postgres'],
  seeds: 1,
  async run(world) {
    const { gateway } = world
    const readView = async <View>(path: string): Promise<View> =>
      (await gateway.control('GET', `/control/v2/routes/${path}`)).json
    const listLeases = async (query: string) =>
      (await readView<ActiveRoutesView>(`active?${query}`)).leases.map((lease) => [
        lease.key_id,
        lease.request_count,
        lease.in_flight_count,
        lease.total_cost_usd,
      ])
    const costlyKey = await gateway.boundKey()
    await gateway.send(costlyKey.token)
    await gateway.start()
    const webKey = await gateway.unboundKey({ repo_slug: 'Acme/Web' })
    await gateway.send(webKey.token)
    await gateway.send(costlyKey.token)
    const stream = await openPausedStream(world, costlyKey.token)

    const [costlyLease, webLease] = [
      [costlyKey.key_id, 2, 1, COST_USD * 2],
      [webKey.key_id, 1, 0, COST_USD],
    ]
    assert.deepEqual(await listLeases(''), [webLease, costlyLease])
    assert.deepEqual(await listLeases('sort=cost&limit=1'), [costlyLease])
    assert.deepEqual(await listLeases('repo=acme/project-x&limit=1'), [costlyLease])
    const { lease_count, in_flight_count } = await readView<ActiveRoutesView>('active?repo=acme-web')
    assert.deepEqual([lease_count, in_flight_count], [1, 0])
    for (const query of ['repo=acme/web', `key_id=${webKey.key_id}`]) {
      const { routes } = await readView<RecentRoutesView>(`recent?limit=1&${query}`)
      assert.deepEqual(
        routes.map(({ key_id }) => key_id),
        [webKey.key_id],
      )
    }
    await stream.isComplete
  },
})
