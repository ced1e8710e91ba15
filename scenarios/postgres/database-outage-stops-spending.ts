import assert from 'node:assert/strict'
import { buildMintRequest, scenario } from '../../world/index.ts'
import { COST_USD, mintBoundOrUnboundKey } from '../proxy/_support.ts'
import { SPOOL_DIR, streamAcrossOutage } from './_support.ts'

export default scenario({
  guarantee:
    'While the database is unwritable, open streams finish and nothing is forwarded or minted; the gateway recovers automatically and loses no row.',
  stores: ['postgres'],
  seeds: 2,
  async run(world) {
    const { gateway, database, network, upstream, choose, sleep } = world
    const { token } = await mintBoundOrUnboundKey(world)
    const outages = {
      down: [() => database.kill(), () => database.start()],
      partitioned: [() => network.partition('gateway', 'database'), () => network.heal()],
      'read-only': [() => database.setReadOnly(true), () => database.setReadOnly(false)],
    } as const
    const [startOutage, endOutage] = outages[choose.each('database', ['down', 'partitioned', 'read-only'])]

    await streamAcrossOutage(world, token, startOutage)

    assert.equal((await gateway.send(token)).status, 503)
    assert.equal((await gateway.control('POST', '/control/v2/keys', buildMintRequest('att-1'))).status, 503)
    assert.equal((await gateway.control('GET', '/healthz')).json.status, 'degraded')
    assert.equal(upstream.requests.length, 1)

    endOutage()
    await sleep(5000)
    assert.equal((await gateway.control('GET', '/healthz')).json.status, 'ok')
    assert.equal((await gateway.send(token)).status, 200)
    const servedRows = gateway.ledger().filter((row) => row.status !== 'refused')
    assert.deepEqual(
      servedRows.map((row) => row.cost_usd),
      [COST_USD, COST_USD],
    )
    assert.deepEqual(gateway.host.files.list(SPOOL_DIR), [])
  },
})
