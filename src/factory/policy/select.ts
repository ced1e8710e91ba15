import { compareStrings } from '../../protocol/text.ts'
import type { ConsideredPolicy } from './decision.ts'
import { getMismatchReason, type MatchSubject, matchesPolicy } from './match.ts'
import { comparePrecedence, getPolicyIndex, type RankedPolicy } from './rank.ts'
import type { PolicySet, RoutingPolicy } from './schema.ts'

export const MAX_CONSIDERED = 200

export interface PolicySelection {
  /** The matching policies with the best level and priority, in no particular order. They have the same scope. */
  winners: RankedPolicy[]
  isHostWinner: boolean
  /** The matching guardrails: the host's, then the repository's, each in rank order. */
  guardrails: RoutingPolicy[]
}

/** Matches `subject` against the repository's and the host's policies. The repository's win a tie. */
export function selectPolicies(subject: MatchSubject, { policies, host }: PolicySet): PolicySelection {
  const ownMatches = selectFromList(subject, policies)
  if (!host) return { ...ownMatches, isHostWinner: false }
  const hostMatches = selectFromList(subject, host.policies)
  const [[ownBest], [hostBest]] = [ownMatches.winners, hostMatches.winners]
  const isHostWinner = !!hostBest && (!ownBest || comparePrecedence(hostBest, ownBest) < 0)
  return {
    winners: isHostWinner ? hostMatches.winners : ownMatches.winners,
    isHostWinner,
    guardrails: [...hostMatches.guardrails, ...ownMatches.guardrails],
  }
}

function selectFromList(subject: MatchSubject, policies: readonly RoutingPolicy[]) {
  let winners: RankedPolicy[] = []
  const guardrails: RankedPolicy[] = []
  // Scans in input order: memory locality makes that twice as fast as rank order.
  for (const entry of getPolicyIndex(policies).inInputOrder) {
    if (entry.policy.guardrail) {
      if (matchesPolicy(entry.policy, subject)) guardrails.push(entry)
      continue
    }
    const comparison = winners[0] ? comparePrecedence(winners[0], entry) : 1
    if (comparison < 0 || !matchesPolicy(entry.policy, subject)) continue
    if (comparison > 0) winners = []
    winners.push(entry)
  }
  return { winners, guardrails: guardrails.sort((left, right) => left.rank - right.rank).map(({ policy }) => policy) }
}

/**
 * Returns the match result of the first `MAX_CONSIDERED` policies in rank order. Host policies that name only other
 * repositories are omitted.
 */
export function listConsideredPolicies(
  subject: MatchSubject,
  { policies, host }: PolicySet,
  { winners: [best], isHostWinner }: PolicySelection,
): ConsideredPolicy[] {
  const describeEntry = (entry: RankedPolicy, isHost: boolean): ConsideredPolicy => {
    const { policy, id, level, priority } = entry
    const isWinner = best && isHost === isHostWinner && comparePrecedence(best, entry) === 0
    const reason =
      getMismatchReason(policy, subject) ?? (policy.guardrail ? 'guardrail' : isWinner ? 'matched' : 'outranked')
    return {
      policy_id: id,
      precedence_level: level,
      priority,
      matched: reason === 'matched' || reason === 'guardrail',
      reason,
    }
  }
  const ownEntries = getPolicyIndex(policies)
    .inRankOrder.slice(0, MAX_CONSIDERED)
    .map((entry) => describeEntry(entry, false))
  if (!host) return ownEntries
  const hostEntries = getPolicyIndex(host.policies)
    .inRankOrder.map((entry) => Object.assign(describeEntry(entry, true), { scope: 'host' as const }))
    .filter(({ reason }) => reason !== 'repo-not-in-set')
  return [...ownEntries, ...hostEntries]
    .sort(
      (left, right) =>
        left.precedence_level - right.precedence_level ||
        right.priority - left.priority ||
        compareStrings(left.scope ?? '', right.scope ?? ''),
    )
    .slice(0, MAX_CONSIDERED)
}
