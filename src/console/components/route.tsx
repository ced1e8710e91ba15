import type { RouteDecision } from '../../factory/policy/decision.ts'
import type { MatrixCell } from '../../factory/policy/matrix.ts'
import {
  ACCOUNT_MESSAGES,
  DECISION_MESSAGES,
  describeDecisionReason,
  LEVEL_LABELS,
  MATCH_MESSAGES,
} from '../../factory/policy/messages.ts'
import type { CellState, RouteSummary } from '../../factory/policy/route-summary.ts'
import { formatPlural } from '../../protocol/format.ts'
import { formatRequirement } from '../format.ts'
import { FAILOVER_LABELS, replaceFieldNames } from '../labels.ts'
import { Badge, DescriptionList, MessageText, Notice, type Tone } from './basics.tsx'
import { PolicyLink } from './session.tsx'

const MAX_EXPANDED_POLICIES = 6

/** `unmanaged` is neutral: a warning color would encourage operators to write policies only to remove it. */
export const CELL_TONES: Record<CellState, Tone> = {
  managed: 'good',
  unmanaged: 'neutral',
  held: 'warn',
  rejected: 'bad',
  unavailable: 'bad',
}

export const CELL_LABELS: Record<CellState, string> = {
  managed: 'by policy',
  unmanaged: 'no policy',
  held: 'held',
  rejected: 'rejected',
  unavailable: 'unavailable',
}

export const formatRouteName = (cell: Pick<MatrixCell, 'state' | 'effective_model'>): string =>
  cell.state === 'managed' ? (cell.effective_model ?? 'as asked for') : CELL_LABELS[cell.state]

export const formatRouteNote = (cell: MatrixCell): string =>
  cell.state === 'unmanaged' ? 'default route' : (cell.account_id ?? cell.reason)

export const CorruptNotice = ({ problem, isHost }: { problem?: string | null; isHost?: boolean }) => (
  <Notice tone="bad" title="The saved policies cannot be trusted.">
    <MessageText
      fragments={[
        problem,
        'wherever they are enforced, agents are held',
        `run \`hfroute policy repair${isHost ? ' --host' : ''}\``,
      ]}
    />
  </Notice>
)

type ExplainedDecision = Pick<MatrixCell | RouteDecision, keyof MatrixCell & keyof RouteDecision> &
  Pick<RouteSummary, 'grant' | 'bypass_policy_id'> &
  Pick<RouteDecision, 'host_revision' | 'host_snapshot_state'>

/**
 * Renders `decision.explanation` as text, without resolving the route again. With `isRecorded`, each policy links to
 * the revision that made the decision.
 */
export function DecisionExplanation({ decision, isRecorded }: { decision: ExplainedDecision; isRecorded?: boolean }) {
  const { context, considered, eligible_account_ids, rejected_accounts, conflicting_policy_ids } = decision.explanation
  const { message, hint } = describeDecisionReason(decision)
  const renderLink = (id: string, scope: 'host' | undefined) => {
    const revision = scope ? decision.host_revision : decision.policy_revision
    return (
      <PolicyLink id={id} repo={context.repo.canonical} scope={scope} revision={isRecorded ? revision : undefined} />
    )
  }
  const policies = considered.toSorted((left, right) => getRelevanceRank(left.reason) - getRelevanceRank(right.reason))
  const renderPolicyList = (listedPolicies: typeof policies) => (
    <ul>
      {listedPolicies.map(({ policy_id, scope, reason, precedence_level, priority }) => (
        <li key={`${scope} ${policy_id}`}>
          {renderLink(policy_id, scope)} {scope && <Badge>host</Badge>} {MATCH_MESSAGES[reason]}
          <small className="note">
            Rank: {LEVEL_LABELS[precedence_level]}, priority {priority}
          </small>
        </li>
      ))}
    </ul>
  )
  return (
    <>
      <p className="lead">
        <MessageText fragments={[message.replace('legacy route', 'default route'), hint && replaceFieldNames(hint)]} />
      </p>
      <DescriptionList
        entries={{
          Agent: `${context.principal_id}, ${context.request_face}`,
          'Asks for': formatRequirement(context.model_requirement),
          Model: decision.outcome === 'selected' && (decision.effective_model ?? 'the one asked for'),
          'Fallback models': decision.grant?.fallback_models?.join(', '),
          'Additional models': decision.grant?.additional_models?.join(', '),
          Account: decision.account_id,
          'Fails over when': decision.grant?.fallback_on?.map((cause) => FAILOVER_LABELS[cause]).join(', '),
          Policy: decision.policy_id && renderLink(decision.policy_id, decision.policy_scope),
          'Refused by': decision.guardrail_id,
          'Gateway only': decision.bypass_policy_id && `by ${decision.bypass_policy_id}`,
          'In conflict': conflicting_policy_ids.join(', '),
          Reason: <code>{decision.reason}</code>,
          Revision: decision.policy_revision,
          'Host revision': decision.host_revision,
        }}
      />
      {eligible_account_ids.length + rejected_accounts.length > 0 && (
        <div>
          <h3>Accounts</h3>
          <ul>
            {eligible_account_ids.map((id) => (
              <li key={id}>{id} is eligible</li>
            ))}
            {rejected_accounts.map(({ account_id, reason }) => (
              <li key={account_id}>
                {account_id} {replaceFieldNames(ACCOUNT_MESSAGES[reason])}
              </li>
            ))}
            {decision.explanation.rejected_models?.map(({ model, reason }) => (
              <li key={model}>
                {model} is left out: {DECISION_MESSAGES[reason]}
              </li>
            ))}
          </ul>
        </div>
      )}
      {policies.length > 0 && (
        <div>
          <h3>Policies considered</h3>
          {renderPolicyList(policies.slice(0, MAX_EXPANDED_POLICIES))}
          {policies.length > MAX_EXPANDED_POLICIES && (
            <details>
              <summary>{formatPlural(policies.length - MAX_EXPANDED_POLICIES, 'more policy', 'more policies')}</summary>
              {renderPolicyList(policies.slice(MAX_EXPANDED_POLICIES))}
            </details>
          )}
        </div>
      )}
    </>
  )
}

const RELEVANCE_RANKS: Record<string, number> = { matched: 0, guardrail: 1, outranked: 2 }
const getRelevanceRank = (reason: string) => RELEVANCE_RANKS[reason] ?? 3
