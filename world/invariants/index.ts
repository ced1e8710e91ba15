import type { SimulationContext } from '../core/context.ts'
import type { World } from '../world.ts'
import { watchAborts } from './aborts.ts'
import { watchBill } from './bill.ts'
import { watchBudgets } from './budgets.ts'
import { watchEnforcement } from './enforcement.ts'
import type { InvariantContext, InvariantName } from './invariant.ts'
import { IssuedKeys } from './keys.ts'
import { watchLeases } from './leases.ts'
import { watchLedger } from './ledger.ts'
import { watchLocks } from './locks.ts'
import { watchLedgerOutages } from './outage.ts'
import { watchSecrets } from './secrets.ts'
import { watchTraffic } from './traffic.ts'
import { watchWorkspace } from './workspace.ts'

/** Long enough for the gateway to detect disconnects and for a failed ledger to retry. */
const CONVERGENCE_DELAY_MS = 6000

/** On PostgreSQL, a dead replica's requests are recorded within this time. */
const RECOVERY_TIMEOUT_MS = 60_000

async function waitForAbandonedRequests({ store, database, sleep }: World): Promise<void> {
  const hasOpenRequests = () => store === 'postgres' && database.query('select from hfroute_open_requests').length > 0
  for (
    let waitedMs = CONVERGENCE_DELAY_MS;
    waitedMs < RECOVERY_TIMEOUT_MS && hasOpenRequests();
    waitedMs += CONVERGENCE_DELAY_MS
  )
    await sleep(CONVERGENCE_DELAY_MS)
}

/** Starts all invariant checkers. Call the returned function after faults have stopped, to check convergence. */
export function watchInvariants(
  context: SimulationContext,
  world: World,
  disabledInvariants: readonly InvariantName[],
): () => Promise<void> {
  const reportViolation: InvariantContext['reportViolation'] = (name, message) => {
    if (!disabledInvariants.includes(name)) context.failRun({ kind: 'invariant', name, message })
  }
  const invariantContext = { context, world, reportViolation }
  const keys = new IssuedKeys(context, world)
  watchAborts(invariantContext, keys)
  const checkLeases = watchLeases(invariantContext, keys)
  const checkSecrets = watchSecrets(invariantContext, keys)
  const checkLedger = watchLedger(invariantContext, keys)
  watchLedgerOutages(invariantContext)
  watchLocks(invariantContext)
  const checkBill = watchBill(invariantContext)
  watchEnforcement(invariantContext, keys)
  const checkBudgets = watchBudgets(invariantContext, keys)
  const checkWorkspace = watchWorkspace(invariantContext)
  const checkTraffic = watchTraffic(invariantContext, keys)

  return async () => {
    const { gateway } = world
    await checkWorkspace()
    if (keys.byId.size > 0 && (gateway.isUp || !keys.isStoreEdited)) {
      for (const replica of gateway.replicas) if (!replica.isUp) await replica.start()
      await world.sleep(CONVERGENCE_DELAY_MS)
      await waitForAbandonedRequests(world)
      for (const replica of gateway.replicas) {
        const activeRoutes = await replica.getActiveRoutes()
        if (activeRoutes.in_flight_count > 0)
          reportViolation('nothing-in-flight', `${activeRoutes.in_flight_count} requests never ended`)
        checkLeases(activeRoutes)
      }
      checkLedger()
      checkBill()
      await checkBudgets()
    }
    checkTraffic()
    checkSecrets()
  }
}
