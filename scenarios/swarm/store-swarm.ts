import * as fc from 'fast-check'
import { scenario } from '../../world/index.ts'
import { startFaults } from './_faults.ts'
import { createStepArbitrary, defineAction, type FeatureDriver, indexArbitrary as index, runSteps } from './_feature.ts'
import { StorageService } from './_storage-service.ts'
import { LeaseStoreModel } from './_store-leases.ts'
import { countAllSpend, LedgerStoreModel } from './_store-ledger.ts'
import { pickItem, Swarm } from './_swarm.ts'

const STEP_COUNT = 30
/** On PostgreSQL, a dead replica's requests are recorded within this time. */
const ABANDONED_REQUEST_TIMEOUT_MS = 60_000
const COMPACTION_MESSAGES = ['compacted the mint log', 'compacted the request journal']

const replica = fc.nat(1)
const ACTIONS = {
  claim: defineAction(3, { replica, attempt: fc.nat(3) }),
  add: defineAction(3, { replica, isShortLived: fc.boolean() }),
  revoke: defineAction(5, { replica, index }),
  find: defineAction(2, { replica, index }),
  reap: defineAction(1, { replica }),
  request: defineAction(10, { replica, durationMs: fc.constantFrom(0, 5, 45, 120) }),
  reopen: defineAction(1, { replica }),
  spend: defineAction(1, { replica }),
}
const stepArbitrary = createStepArbitrary(ACTIONS)

export default scenario({
  guarantee:
    'Under any mix of faults, the stores keep every acknowledged lease, revocation and row, their totals equal the ledger, and a budget holds.',
  adr: ['0141 D3', '0141 Consequences'],
  stores: ['file', 'postgres'],
  sometimes: ['a start record became a row', 'the budget was exhausted', ...COMPACTION_MESSAGES],
  seeds: 30,
  async run(world) {
    const { choose, gateway, database, store, sleep, reached } = world
    // The limit is also the compaction threshold of both logs.
    gateway.env = { ...gateway.env, GATEWAY_MAX_TRACKED_ATTEMPTS: `${choose.oneOf('attempt limit', [100, 1, 2, 4])}` }
    if (store === 'postgres' && choose.chance('two replicas', 0.6)) gateway.addReplica()
    const swarm = new Swarm(world, true)
    const services = gateway.replicas.map((replica) => new StorageService(swarm, replica, countAllSpend))
    const getService = (index: number) => pickItem(services, index) as StorageService
    const [leases, ledger] = [new LeaseStoreModel(swarm), new LedgerStoreModel(swarm)]
    const actions: FeatureDriver<typeof ACTIONS>['actions'] = {
      claim: ({ replica, attempt }) => leases.claimAttempt(getService(replica), attempt),
      add: ({ replica, isShortLived }) => leases.addLease(getService(replica), isShortLived),
      revoke: ({ replica, index }) => leases.revokeKey(getService(replica), index),
      find: ({ replica, index }) => leases.checkLeases(getService(replica), index),
      reap: ({ replica }) => getService(replica).call((storage) => storage.leases.reapExpiredRecords()),
      request: ({ replica, durationMs }) => ledger.runRequest(getService(replica), durationMs),
      reopen: ({ replica }) => getService(replica).call((storage) => storage.ledger.reopen()),
      spend: ({ replica }) => ledger.checkSpend(getService(replica)),
    }
    const steps = choose.listFrom('step', stepArbitrary, STEP_COUNT)
    await Promise.all(services.map((service) => service.start()))

    const stopFaults = startFaults(swarm, services)
    await runSteps(world, steps, actions)
    await stopFaults()

    if (store === 'postgres' && database.query('select from hfroute_open_requests').length > 0)
      await sleep(ABANDONED_REQUEST_TIMEOUT_MS)
    for (const service of services) await leases.checkLeases(service)
    await ledger.checkFinalState(getService(1))
    for (const { message } of gateway.host.logs) if (COMPACTION_MESSAGES.includes(message)) reached(message)
  },
})
