// The parts that the agents and requests views share.
import type { DecisionResponse } from '../../factory/api/wire.ts'
import { formatCount } from '../../protocol/format.ts'
import type { Scope } from '../../protocol/views.ts'
import { Badge, Button, DescriptionList, type Tone } from '../components/basics.tsx'
import { QueryView } from '../components/query-view.tsx'
import { DecisionExplanation } from '../components/route.tsx'
import { useObservable, useSession } from '../components/session.tsx'
import { formatTimeOfDay } from '../format.ts'
import { MECHANISM_LABELS } from '../labels.ts'
import { getDecisionPath, type RequestRow, type TrafficRow } from '../state/traffic.ts'

const STATUS_TONES: Record<string, Tone> = { completed: 'good', 'upstream-error': 'bad', refused: 'warn' }

const DIVERGENCE_LABELS: Record<DecisionResponse['payload']['divergence'], string> = {
  none: 'agrees',
  provider: 'would use another provider',
  model: 'would use another model',
  'provider-and-model': 'would use another provider and model',
  'not-selected': 'would refuse it',
}

export function RequestStatusBadge({ request }: { request: RequestRow }) {
  if (!('status' in request)) return <Badge tone="accent">in flight</Badge>
  const { status, status_code, refusal_reason, failure_reason } = request
  const isErrorResponse = status === 'completed' && (status_code ?? 0) >= 400
  const reason = status === 'interrupted' ? failure_reason : refusal_reason
  return (
    <Badge tone={isErrorResponse ? 'warn' : (STATUS_TONES[status] ?? 'neutral')}>
      {status_code} {reason ?? (status === 'completed' ? '' : status)}
    </Badge>
  )
}

/** Shows a note when the list is truncated or comes from one replica only. */
export const CoverageNote = ({ listedCount, total, scope }: { listedCount: number; total: number; scope: Scope }) => (
  <span className="muted">
    {listedCount < total && `Only ${formatCount(listedCount)} of ${formatCount(total)} are listed. `}
    {scope === 'replica' && 'From one replica only.'}
  </span>
)

export function PauseButton() {
  const { isPaused, queries } = useSession()
  const paused = useObservable(isPaused)
  const { last } = useObservable(queries.active)
  return (
    <>
      {paused && last && <Badge tone="warn">as of {formatTimeOfDay(last.readAtMs)}</Badge>}
      <Button aria-keyshortcuts="p" aria-pressed={paused} onClick={() => isPaused.set(!paused)}>
        {paused ? 'Resume updates' : 'Pause updates'}
      </Button>
    </>
  )
}

export const CloseDetailButton = () => {
  const { navigate } = useSession()
  return (
    <Button className="close" aria-label="Close" onClick={() => navigate({ selection: null })}>
      ×
    </Button>
  )
}

/** Shows the route decision behind `row`: the enforced one for a bound key, and otherwise the observed one. */
export function DecisionSection({ row }: { row: TrafficRow }) {
  const { decision } = useSession().queries
  const state = useObservable(decision)
  const isNotRecorded =
    !getDecisionPath(row) ||
    (state.status === 'unavailable' && state.problem.kind === 'refused' && state.problem.status === 404)
  return (
    <section className="section pad stack" aria-label="Decision">
      <h3>Decision</h3>
      {isNotRecorded ? (
        <p className="muted">
          This factory has no record of one: the key was minted elsewhere, or while shadow recording was off.
        </p>
      ) : (
        <QueryView query={decision} resourceName="the decision">
          {({ payload: { proposed, actual, divergence } }) => (
            <>
              <DescriptionList
                entries={{
                  Enforced: row.route_decision_id
                    ? 'yes: the key is bound to this decision'
                    : 'no: policy is only observed',
                  'Default route': `${actual.model || 'the default model'} on ${actual.account_id}, by ${MECHANISM_LABELS[actual.mechanism]}`,
                  Verdict: !row.route_decision_id && (
                    <Badge tone={divergence === 'none' ? 'good' : 'warn'}>policy {DIVERGENCE_LABELS[divergence]}</Badge>
                  ),
                }}
              />
              <DecisionExplanation decision={proposed} isRecorded />
            </>
          )}
        </QueryView>
      )}
    </section>
  )
}
