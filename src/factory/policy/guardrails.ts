import { isModelAllowed } from '../../protocol/glob.ts'
import { type AccountSelection, getExclusionReason } from './accounts.ts'
import type { RejectedModel } from './decision.ts'
import type { Account, RoutingPolicy } from './schema.ts'

/** A model and the accounts that can serve it. `concreteModel` is never null if a guardrail matches. */
interface Candidate extends AccountSelection {
  concreteModel: string | null
}

/**
 * Applies each of `guardrails` to the accounts of `candidates`, in place, and returns the candidates that still have
 * one. `violatedGuardrailId` is the guardrail that removed the last of them.
 */
export function narrowCandidates<Entry extends Candidate>(candidates: Entry[], guardrails: readonly RoutingPolicy[]) {
  const rejectedModels: RejectedModel[] = []
  const hasAccountOrReject = ({ concreteModel, eligible }: Entry, cause: Omit<RejectedModel, 'model'>) => {
    if (eligible.length === 0 && concreteModel !== null) rejectedModels.push({ model: concreteModel, ...cause })
    return eligible.length > 0
  }
  let remaining = candidates.filter((candidate) => hasAccountOrReject(candidate, { reason: 'no-eligible-account' }))
  let violatedGuardrailId: string | undefined
  for (const { id, action } of guardrails) {
    if (remaining.length === 0) break
    const cause = { reason: 'guardrail-violation', guardrail_id: id } as const
    for (const candidate of remaining) {
      const isAllowedModel = isModelAllowed(action.allowed_patterns, candidate.concreteModel ?? '')
      const excluded = candidate.eligible.filter((account) => !isAllowedModel || getExclusionReason(action, account))
      candidate.eligible = candidate.eligible.filter((account) => !excluded.includes(account))
      candidate.rejected.push(...excluded.map(({ account_id }) => ({ account_id, ...cause })))
    }
    remaining = remaining.filter((candidate) => hasAccountOrReject(candidate, cause))
    if (remaining.length === 0) violatedGuardrailId = id
  }
  return { remaining, rejectedModels, violatedGuardrailId }
}

/** The destination of a spawn that does not use the gateway. `model` is a concrete id, or null if it is unknown. */
export interface DirectRoute {
  provider: string
  model: string | null
}

/**
 * Returns the first of `guardrails` that forbids `route`. A direct spawn has no account, so `account_pool` allows the
 * providers of its `accounts`. An unknown model fails any `allowed_patterns` other than `*`.
 */
export const findDirectViolation = (
  guardrails: readonly RoutingPolicy[],
  { provider, model }: DirectRoute,
  accounts: readonly Account[],
): RoutingPolicy | undefined =>
  guardrails.find(
    ({ action }) =>
      (action.provider_lock !== null && action.provider_lock !== provider) ||
      (action.account_pool.length > 0 &&
        !accounts.some((account) => account.provider_binding === provider && !getExclusionReason(action, account))) ||
      !isModelAllowed(action.allowed_patterns, model ?? ''),
  )
