import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'

export default scenario({
  guarantee:
    'Replicas that start together on an empty database create the schema once, even if one is killed during its migration.',
  stores: ['postgres'],
  sometimes: ['killed during the migration'],
  seeds: 1,
  async run({ gateway, database, reached }) {
    const replica = gateway.addReplica()
    database.dropSchema()
    const crash = database.faults.crashAnywhere({
      match: ({ from, text }) => from === 'gateway' && /create table/.test(text),
    })

    await Promise.all([
      gateway.start().catch((error: unknown) => assert(crash.injectedAt, error as Error)),
      replica.start(),
    ])
    crash.stop()

    if (crash.injectedAt) reached('killed during the migration')
    if (!gateway.isUp) await gateway.start()
    assert.equal((await gateway.send((await replica.boundKey()).token)).status, 200)
  },
})
