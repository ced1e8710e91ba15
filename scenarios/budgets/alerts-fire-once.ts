import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import { startAlertReceiver } from './_receiver.ts'
import { BOTH_STORES, chooseCase, setWallClock, spendUntilRefused, startFleet } from './_support.ts'

export default scenario({
  guarantee:
    'A threshold alert is delivered once for each percent, key and period, across replicas, restarts and receiver outages, and delays no request.',
  stores: BOTH_STORES,
  seeds: 1,
  async run(world) {
    const { gateway, budgets, race, sleep, until, elapsedMs, weather } = world
    weather('calm')
    const receiver = await startAlertReceiver(world)
    const [first, second] = await startFleet(world)
    await budgets.set({ id: 'roles', limit_usd: 0.02, per: 'principal', period: 'day' })
    const mintToken = async () => (await gateway.boundKey({ principal_id: '<!channel> & co' })).token
    const token = await mintToken()
    const outage = chooseCase(world, 'outage', ['none', 'errors', 'stall', 'errors and a crash'])
    receiver.behaviour = outage === 'none' ? 200 : outage === 'stall' ? 'stall' : 503

    await race(2, (index) => spendUntilRefused(index ? first : second, token))
    assert(elapsedMs() < 3000, 'a request waited for the receiver')
    await sleep(3000)
    if (outage === 'errors and a crash') for (const replica of gateway.replicas) replica.kill()
    receiver.behaviour = 200
    for (const replica of gateway.replicas) if (!replica.isUp) await replica.start()
    await until(() => receiver.accepted.length >= 2, 1000)
    await sleep(500)
    await gateway.start()
    await sleep(1000)

    const alerts = receiver.accepted.toSorted((left, right) => Number(left.percent) - Number(right.percent))
    assert.deepEqual(
      alerts.map(({ event, percent }) => `${event} ${percent}`),
      ['budget.threshold 80', 'budget.threshold 100'],
    )
    assert.equal(new Set(receiver.attempted.map(({ id }) => id)).size, 2)
    assert.equal(
      alerts[1]?.text,
      'Budget roles for principal &lt;!channel&gt; &amp; co has reached 100% of its limit: $0.0269 of $0.0200. Requests are refused. It resets at 2030-01-02T00:00:00Z.',
    )
    assert(!JSON.stringify(gateway.host.logs).includes('secret-path'))

    setWallClock(world, '2030-01-02T00:00:00Z')
    await spendUntilRefused(gateway, await mintToken())
    await sleep(1000)
    assert.equal(new Set(receiver.accepted.map(({ id }) => id)).size, 4)
  },
})
