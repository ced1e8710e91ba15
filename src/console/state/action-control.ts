import { type Action, type ActionReview, buildActionRequest, getReviewPath } from './actions.ts'
import { type ApiProblem, type ApiResult, type ConsolePorts, isOutcomeUnknown, isStaleRevision } from './api.ts'
import { createLatestRequester } from './latest-requester.ts'
import type { Operator } from './operator.ts'
import { createStore } from './store.ts'

export interface PendingAction {
  action: Action
  /** Null while it loads, and for an action that has none. It is read once, and never replaced by a poll. */
  review: ApiResult<ActionReview> | null
  sending: boolean
  failure: ApiProblem | null
  /** True if an attempt got no response. If it was applied, a repetition is refused as stale. */
  hasUnconfirmedAttempt: boolean
}

export interface ActionState {
  pending: PendingAction | null
  /** The last action that succeeded, with its response. */
  completed: { action: Action; response: { revoked?: boolean; audit_problem?: string | null } } | null
}

/** An action that was refused as stale stays blocked, because sending it again would cite the same revision. */
export const canConfirm = ({ action, review, sending, failure }: PendingAction): boolean =>
  !sending && !isStaleRevision(failure) && (getReviewPath(action) === null || review?.ok === true)

/** State machine for one action at a time: it is proposed, reviewed, confirmed and sent once. */
export function createActionControl(ports: ConsolePorts, operator: Operator, onWriteAttempt: () => void) {
  const store = createStore<ActionState>({ pending: null, completed: null })
  const reviewRequester = createLatestRequester<ActionReview>(ports)
  const setPending = (pending: PendingAction | null) => store.set({ pending, completed: null })

  function proposeAction(action: Action) {
    const pending = { action, review: null, sending: false, failure: null, hasUnconfirmedAttempt: false }
    const path = getReviewPath(action)
    if (path) reviewRequester.sendRequest({ path }, (review) => setPending({ ...pending, review }))
    else reviewRequester.cancel()
    setPending(pending)
  }

  async function confirmAction() {
    const { pending } = store.get()
    if (!pending || !canConfirm(pending) || operator.get() !== 'held') return
    const { action, review } = pending
    const sent = { ...pending, sending: true, failure: null }
    setPending(sent)
    const result = await operator.sendWriteRequest<object>(buildActionRequest(action, review?.ok ? review.data : null))
    onWriteAttempt()
    if (store.get().pending !== sent) return
    if (result.ok) return store.set({ pending: null, completed: { action, response: result.data } })
    const hasUnconfirmedAttempt = pending.hasUnconfirmedAttempt || isOutcomeUnknown(result.problem)
    setPending({ ...pending, failure: result.problem, hasUnconfirmedAttempt })
  }

  return {
    get: store.get,
    subscribe: store.subscribe,
    propose: proposeAction,
    confirm: confirmAction,
    close() {
      reviewRequester.cancel()
      setPending(null)
    },
  }
}
