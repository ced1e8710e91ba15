import { formatIsoTime, withTimeout } from '../../io/time.ts'
import type { Ports } from '../../ports.ts'
import type { Account } from '../../protocol/account.ts'
import type { Budget, BudgetView } from '../../protocol/budget.ts'
import type { AlertSender } from '../alerts/webhook.ts'
import { getLeaseAccountIds, type Lease } from '../keys/store.ts'
import type { Ledger, LedgerStore } from '../ledger/store.ts'
import type { OperatorStore } from '../operator/types.ts'
import { createAdmissionController } from './admission.ts'
import { compileBudgets, getBudgetScope } from './rules.ts'
import type { ScopedRow } from './scope.ts'
import { createThresholdAlerts } from './threshold-alerts.ts'
import { buildBudgetViews } from './usage.ts'

/** A view waits this long for the backfill of a new budget, and then reports `backfilling`. */
const BACKFILL_WAIT_MS = 2000

/** A key that is about to be minted. `model` is null for an unbound key. */
export type MintCandidate = Pick<Lease, 'repo' | 'repoSlug' | 'principal'> & { model: string | null }

export interface BudgetService {
  ledger: Ledger
  /** Returns the ids of the `accounts` on which a request of `candidate` would be refused as `budget-exhausted`. */
  findExhaustedAccounts(candidate: MintCandidate, accounts: readonly Account[]): Promise<ReadonlySet<string>>
  buildViews(budgets: readonly Budget[], usageLimit: number): Promise<BudgetView[]>
  close(): void
}

export interface BudgetServiceOptions {
  store: LedgerStore
  operatorState: OperatorStore
  alerts: AlertSender
}

/** Enforces the budgets of `operatorState`, and follows its changes. */
export function createBudgetService(
  ports: Pick<Ports, 'clock' | 'log'>,
  { store, operatorState, alerts }: BudgetServiceOptions,
): BudgetService {
  const { clock } = ports
  let rules = compileBudgets([])
  const getRules = () => rules
  const admission = createAdmissionController(clock, store, getRules)
  const thresholdAlerts = createThresholdAlerts(ports, { store: store.budgets, sender: alerts, getRules })

  function loadBudgets(): void {
    const budgets = [...operatorState.getRecords<Budget>('budget').values()]
    rules = compileBudgets(budgets)
    const scopes = new Map(budgets.map(getBudgetScope).map((scope) => [scope.id, scope]))
    store.budgets.setScopes(operatorState.getRevision(), [...scopes.values()])
    admission.retryWaiters()
    thresholdAlerts.scanCounters()
  }

  store.budgets.setCounterListener((counterId, spent) => {
    admission.wakeWaiters(counterId)
    thresholdAlerts.checkCounter(counterId, spent)
  })
  let isLoadScheduled = false
  const unsubscribe = operatorState.subscribe(({ kind }) => {
    if (kind !== 'budget' || isLoadScheduled) return
    isLoadScheduled = true
    // A replica may apply many writes at once. This runs after the last, and before the call that found them resolves.
    void Promise.resolve().then(() => {
      isLoadScheduled = false
      loadBudgets()
    })
  })
  loadBudgets()

  function hasLimits(lease: Lease): boolean {
    if (lease.maxCostUsd !== undefined) return true
    if (rules.byId.size === 0) return false
    const subject = { repo: lease.repo ?? null, repoSlug: lease.repoSlug, principalId: lease.principal.id, model: null }
    return getLeaseAccountIds(lease).some((accountId) =>
      rules.matchSubject({ ...subject, accountId }).some(({ hasLimit }) => hasLimit),
    )
  }

  async function findExhaustedAccounts(
    { repo, repoSlug, principal, model }: MintCandidate,
    accounts: readonly Account[],
  ) {
    if (rules.byId.size === 0) return new Set<string>()
    const timestamp = formatIsoTime(clock.nowMs())
    const limits = accounts.flatMap(({ id, billing }) => {
      const row: ScopedRow = { timestamp, repo, repo_slug: repoSlug, principal, account_id: id, model_requested: model }
      return rules
        .matchRow(row)
        .filter(({ scope }) => model !== null || scope.match.models.length === 0)
        .flatMap(({ scope: { maxCost }, counterId }) =>
          maxCost === null || (billing === 'flat_rate' && maxCost > 0n) ? [] : { accountId: id, counterId, maxCost },
        )
    })
    const spent = limits.length > 0 ? await store.budgets.readSpent(limits.map(({ counterId }) => counterId)) : null
    const exhausted = limits.filter(({ counterId, maxCost }) => (spent?.get(counterId) ?? 0n) >= maxCost)
    return new Set(exhausted.map(({ accountId }) => accountId))
  }

  const { beginRequest, moveReservation, finishRequest } = admission
  return {
    ledger: { isWritable: store.isWritable, hasLimits, beginRequest, moveReservation, finishRequest },
    findExhaustedAccounts,
    async buildViews(budgets, usageLimit) {
      await withTimeout(clock, BACKFILL_WAIT_MS, store.budgets.waitForBackfill())
      return buildBudgetViews(store.budgets, budgets, { timestamp: formatIsoTime(clock.nowMs()), usageLimit })
    },
    close() {
      unsubscribe()
      thresholdAlerts.close()
    },
  }
}
