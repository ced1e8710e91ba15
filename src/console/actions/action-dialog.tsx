import { Button, MessageText, Notice } from '../components/basics.tsx'
import { Dialog } from '../components/dialog.tsx'
import { ProblemMessage } from '../components/query-view.tsx'
import { useObservable, useSession, useWriteGate } from '../components/session.tsx'
import { WriteBar } from '../components/write-bar.tsx'
import { toSentence } from '../format.ts'
import { canConfirm, type PendingAction } from '../state/action-control.ts'
import { getReviewPath } from '../state/actions.ts'
import { isOutcomeUnknown, isStaleRevision, isUnauthorized } from '../state/api.ts'
import { describeAction } from './describe-action.ts'
import { EnforcementReview } from './enforcement-review.tsx'

export function ActionDialog() {
  const { actions } = useSession()
  const { pending } = useObservable(actions)
  const gate = useWriteGate()
  if (!pending) return null
  const { verb, subject, consequence, isDestructive } = describeAction(pending.action)
  return (
    <Dialog title={`${verb} ${subject}?`} isLocked={pending.sending} onClose={actions.close}>
      <p>{consequence}</p>
      <EnforcementReview pending={pending} />
      <FailureNotice pending={pending} />
      <WriteBar
        gate={gate ?? 'enabled'}
        action={verb}
        ready={gate !== null && canConfirm(pending)}
        busy={pending.sending}
        isDestructive={isDestructive}
        onWrite={actions.confirm}
        onCancel={actions.close}
      />
    </Dialog>
  )
}

function FailureNotice({ pending: { action, failure, hasUnconfirmedAttempt } }: { pending: PendingAction }) {
  const { actions } = useSession()
  if (!failure || isUnauthorized(failure)) return null
  if (!isStaleRevision(failure))
    return (
      <Notice tone="bad" title={isOutcomeUnknown(failure) ? 'No response.' : 'This failed.'}>
        <ProblemMessage problem={failure} noResponseHint="it may have been applied; cancel to see the current state" />
      </Notice>
    )
  if (hasUnconfirmedAttempt)
    return (
      <Notice tone="warn" title="Your earlier attempt may have been applied.">
        This one was refused, because the revision has changed. Cancel to see the current state.
      </Notice>
    )
  return (
    <Notice tone="warn" title="Nothing was changed.">
      {getReviewPath(action) ? (
        <>
          A policy was saved after this opened, so the figures above are outdated.
          <div>
            <Button onClick={() => actions.propose(action)}>Review again</Button>
          </div>
        </>
      ) : (
        'Someone changed a budget or an account, or stopped an agent, after this opened. Cancel, check the current state, and repeat it.'
      )}
    </Notice>
  )
}

/** Confirms the last action, until the operator leaves the page. */
export function ActionNotice() {
  const { completed } = useObservable(useSession().actions)
  if (!completed) return null
  const { subject, result } = describeAction(completed.action)
  const { revoked, audit_problem } = completed.response
  return (
    <Notice
      tone={audit_problem ? 'warn' : 'good'}
      title={toSentence(`${subject} ${revoked === false ? 'had already ended' : result}`)}
    >
      <MessageText fragments={[audit_problem && `the change is not in the audit log: ${audit_problem}`]} />
    </Notice>
  )
}
