import type { Ports } from '../../ports.ts'
import { type AccountState, isLegacyAccountId } from '../../protocol/account.ts'
import { MAX_MODEL_LENGTH } from '../../protocol/model.ts'
import { getLeaseAccountIds, getLeaseApi, type Lease } from '../keys/store.ts'
import type { OperatorStore } from '../operator/types.ts'
import type { Reloader } from '../reloader.ts'
import type { GatewaySettings } from '../settings.ts'
import { AccountHealthTracker } from './health.ts'
import { type AccountRegistry, openAccountRegistry } from './registry.ts'
import { type AccountAvailability, chooseNextAccount } from './selection.ts'
import { SlotPool } from './slots.ts'
import type { AccountRefusal, AccountRouter, ConfiguredAccount } from './types.ts'

const MIN_MOVED_LEASES_BEFORE_SWEEP = 1024

export interface AccountService extends AccountRouter, AccountAvailability {
  registry: AccountRegistry
  getHealth(accountId: string): AccountHealthTracker
}

export interface AccountServiceOptions {
  settings: GatewaySettings
  ports: Pick<Ports, 'disk' | 'clock'>
  operatorState: OperatorStore
  reloader: Reloader
  /** Called when `health.isDegraded` has changed. */
  onHealthChange(accountId: string, health: AccountHealthTracker): void
}

/** Combines the account definitions with their operator state, health, concurrency slots and lease affinity. */
export async function openAccountService(options: AccountServiceOptions): Promise<AccountService> {
  const { settings, ports, operatorState, reloader, onHealthChange } = options
  const states = operatorState.getRecords<AccountState>('account-state')
  const healthTrackers = new Map<string, AccountHealthTracker>()
  const slotPools = new Map<string, SlotPool>()
  /** The account that last served each lease that has failed over, by key id. */
  const movedLeases = new Map<string, { accountId: string; expiresAtMs: number }>()
  let sweepThreshold = MIN_MOVED_LEASES_BEFORE_SWEEP

  const registry = await openAccountRegistry(ports, settings, (id) => healthTrackers.get(id)?.endCooldown())
  reloader.reportFailures('accounts', registry.startupFailures)
  reloader.register('accounts', async () => {
    const failures = await registry.reloadAccounts()
    for (const pool of slotPools.values()) pool.wakeWaiters()
    return failures
  })

  const createHealthTracker = () => new AccountHealthTracker(ports.clock)
  const getHealth = (accountId: string) => healthTrackers.getOrInsertComputed(accountId, createHealthTracker)
  const createSlotPool = (accountId: string) =>
    new SlotPool(() => registry.getAccount(accountId)?.max_concurrent_requests ?? Number.POSITIVE_INFINITY)
  const getSlotPool = (accountId: string) => slotPools.getOrInsertComputed(accountId, createSlotPool)

  const availability: AccountAvailability = {
    getState: (accountId) => states.get(accountId) ?? 'enabled',
    getCooldownCause(accountId) {
      const health = healthTrackers.get(accountId)
      return health?.getRemainingCooldownMs() ? (health.lastError?.cause ?? null) : null
    },
    hasFreeSlot: (accountId) => getSlotPool(accountId).hasFreeSlot(),
  }

  const getCurrentAccountId = (lease: Lease): string =>
    (lease.fallbackOn && movedLeases.get(lease.keyId)?.accountId) ?? getLeaseAccountIds(lease)[0]

  const requiresModelCheck = (lease: Lease): boolean => !isLegacyAccountId(getLeaseAccountIds(lease)[0])

  function recheckAccount(lease: Lease, model: string | null, accountId: string): ConfiguredAccount | AccountRefusal {
    const account = registry.getAccount(accountId)
    if (!account?.target) return 'account-not-configured'
    if (availability.getState(accountId) === 'disabled') return 'account-disabled'
    const checkedModel = lease.binding || requiresModelCheck(lease) ? model : null
    // The limit is in code points, and `length` in UTF-16 code units.
    if (checkedModel !== null && checkedModel.length > 2 * MAX_MODEL_LENGTH) return 'model-not-allowed'
    const criteria = { repo: lease.repo ?? null, api: getLeaseApi(lease), model: checkedModel }
    if (registry.getEligibleAccounts(criteria).has(accountId)) return account as ConfiguredAccount
    const allowsLease = registry.getEligibleAccounts({ ...criteria, model: null }).has(accountId)
    return allowsLease ? 'model-not-allowed' : 'account-not-allowed'
  }

  function moveLease({ keyId, expiresAtMs }: Lease, accountId: string): void {
    // Sweeping only when `movedLeases` has doubled in size is amortized O(1) per lease and needs no timer.
    if (movedLeases.size >= sweepThreshold) {
      const nowMs = ports.clock.nowMs()
      for (const [id, entry] of movedLeases) if (entry.expiresAtMs < nowMs) movedLeases.delete(id)
      sweepThreshold = Math.max(MIN_MOVED_LEASES_BEFORE_SWEEP, 2 * movedLeases.size)
    }
    movedLeases.set(keyId, { accountId, expiresAtMs })
  }

  return {
    ...availability,
    registry,
    getHealth,
    requiresModelCheck,
    recheckAccount,
    selectNextAccount(lease, model, triedAccountIds) {
      const checkAccount = (accountId: string) => recheckAccount(lease, model, accountId)
      const currentAccountId = getCurrentAccountId(lease)
      const account = chooseNextAccount({ lease, currentAccountId, triedAccountIds, checkAccount }, availability)
      const previousAccountId = triedAccountIds.at(-1) ?? currentAccountId
      if (typeof account !== 'string' && account.id !== previousAccountId)
        getHealth(previousAccountId).counter.countFailover()
      return account
    },
    tryAcquireSlot: ({ id }) => getSlotPool(id).tryAcquire(),
    waitForSlot: ({ id }, onAcquired) => getSlotPool(id).enqueueWaiter(onAcquired),
    recordAttempt(lease, account, outcome) {
      const health = getHealth(account.id)
      const wasDegraded = health.isDegraded
      health.recordOutcome(outcome)
      if (health.isDegraded !== wasDegraded) onHealthChange(account.id, health)
      if (outcome.kind === 'success' && account.id !== getCurrentAccountId(lease)) moveLease(lease, account.id)
    },
    getCurrentAccount(lease) {
      const id = getCurrentAccountId(lease)
      return registry.getAccount(id) ?? { id, provider: lease.lane }
    },
  }
}
