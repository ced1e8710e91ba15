import { formatIsoTime } from '../../io/time.ts'
import { type Money, toMoney } from '../../protocol/money.ts'
import type { CounterLimit, RequestStart } from '../ledger/store.ts'
import {
  type BudgetRules,
  describeExhaustedBudget,
  describeExhaustedKey,
  type Exhaustion,
  type LimitedScope,
} from './rules.ts'
import { getKeyCounterId, parseCounterId, type ScopeMatch } from './scope.ts'

export interface RequestLimit extends CounterLimit {
  /** Null for the key's own `max_cost_usd`. */
  match: ScopeMatch<LimitedScope> | null
}

/**
 * Returns `start`, and the limits that apply to it at `nowMs`. If a period has ended since the request arrived, the
 * returned row has the current time, so that the ledger and the counters agree on its period.
 */
export function resolveLimits(rules: BudgetRules, start: RequestStart, nowMs: number): [RequestStart, RequestLimit[]] {
  let matches = rules.matchRow(start.row)
  if (matches.some(({ period }) => nowMs >= period.endMs || nowMs < period.startMs)) {
    start = { ...start, row: { ...start.row, timestamp: formatIsoTime(nowMs) } }
    matches = rules.matchRow(start.row)
  }
  const limits: RequestLimit[] = []
  const selectCostLimit = (maxCost: Money | null) => (start.isFree && maxCost !== 0n ? null : maxCost)
  for (const match of matches) {
    const { hasLimit, maxCost, maxOpenRequests } = match.scope
    const { counterId } = match
    if (hasLimit)
      limits.push({ counterId, maxCost: selectCostLimit(maxCost), maxOpenRequests, isBlocked: false, match })
  }
  const { keyId, maxCostUsd } = start.lease
  if (maxCostUsd !== undefined) {
    const maxCost = selectCostLimit(toMoney(maxCostUsd))
    limits.push({ counterId: getKeyCounterId(keyId), maxCost, maxOpenRequests: null, isBlocked: false, match: null })
  }
  return [start, limits]
}

/** Rates are counted across periods, so the key omits the period. */
export function getRateKey(counterId: string): string {
  const { scopeId, key } = parseCounterId(counterId)
  return `${scopeId}|${key}`
}

/** Returns the refusal for the `limits` that are spent, preferring one that no other account can avoid, or null. */
export function findExhaustion(
  { lease }: RequestStart,
  limits: readonly RequestLimit[],
  spentByCounterId: ReadonlyMap<string, Money>,
): Exhaustion | null {
  const exhaustions = limits.flatMap(({ counterId, maxCost, match }) => {
    const spent = spentByCounterId.get(counterId) ?? 0n
    if (maxCost === null || spent < maxCost) return []
    return match ? describeExhaustedBudget(match, spent) : describeExhaustedKey(lease.maxCostUsd ?? 0, spent)
  })
  return exhaustions.find(({ isAccountSpecific }) => !isAccountSpecific) ?? exhaustions[0] ?? null
}
