import { type RoutingPolicy, routingPolicySchema } from '../../src/factory/policy/schema.ts'
import { type ChainHead, sealRecord } from '../../src/factory/workspace/chain.ts'
import { diffPolicies, summarizeChanges } from '../../src/factory/workspace/diff.ts'
import { buildJournalIntent } from '../../src/factory/workspace/journal.ts'
import { createPolicySet, serializeSnapshot } from '../../src/factory/workspace/snapshot.ts'
import { buildCommittedPayload } from '../../src/factory/workspace/transaction.ts'
import { ROLES } from '../../src/protocol/worker.ts'

/** Builds a policy whose priority is `index`, so any number of them form a valid set. */
export const buildSamplePolicy = (repo: string, index: number, model = 'glm-5.3'): RoutingPolicy =>
  routingPolicySchema.parse({
    id: `rule-${index}`,
    priority: index,
    match: { repo_ids: [repo], roles: [ROLES[index % ROLES.length]] },
    action: {
      provider_lock: 'zai-harness',
      requirement_map: [{ requirement: { kind: 'capability', value: 'balanced' }, effective_model: model }],
    },
  })

/** Generates `revisionCount` revisions of `policyCount` policies. Each revision changes one policy. */
export function generateSampleHistory(repo: string, policyCount: number, revisionCount: number) {
  const policies = Array.from({ length: policyCount }, (_, index) => buildSamplePolicy(repo, index))
  return generateHistory(repo, revisionCount, (revision) => {
    policies[revision % policyCount] = buildSamplePolicy(repo, revision % policyCount, `glm-5.${revision}`)
    return policies
  })
}

/** Yields the audit line and snapshot text of each revision, without the cost of a transaction. */
export function* generateHistory(
  repo: string,
  revisionCount: number,
  getPolicies: (revision: number) => RoutingPolicy[],
) {
  let previousSet = createPolicySet(0, [])
  let head: ChainHead = null
  for (let revision = 1; revision <= revisionCount; revision += 1) {
    const nextSet = createPolicySet(revision, getPolicies(revision))
    const recorded_at = new Date(Date.UTC(2026, 0, 1) + revision * 60_000).toISOString()
    const metadata = { kind: 'update', repo, actor: 'alice', recorded_at, target_revision: null } as const
    const intent = buildJournalIntent(
      metadata,
      previousSet,
      nextSet,
      summarizeChanges(diffPolicies(previousSet.policies, nextSet.policies)),
      0,
    )
    const snapshot = serializeSnapshot(nextSet)
    const sealed: ReturnType<typeof sealRecord> = sealRecord(head, buildCommittedPayload(intent, nextSet, snapshot))
    yield { line: sealed.line, snapshot }
    head = sealed.record
    previousSet = nextSet
  }
}
