import { Failure } from '../../protocol/failure.ts'

/** The stage that rejected the spawn: routing on this host, the gateway's mint, or process launch. */
export type RejectionStage = 'route' | 'mint' | 'launch'

export interface SpawnRejection {
  stage: RejectionStage
  /** A reason code, such as `literal-family-unsatisfiable` or `gateway-unreachable`. */
  reason: string
  /** `held` may succeed on retry; `rejected` requires a change to the spawn or the policy. */
  outcome: 'held' | 'rejected'
  cause: string
  hint: string
}

export interface RejectedPlan {
  kind: 'refused'
  refusal: SpawnRejection
}

export const CANCELLED_REJECTION: SpawnRejection = {
  stage: 'launch',
  reason: 'cancelled',
  outcome: 'held',
  cause: 'it was cancelled before launch',
  hint: 'no process was started; retry the spawn if needed',
}

export const rejectRoute = (
  reason: string,
  cause: string,
  hint: string,
  outcome: SpawnRejection['outcome'] = 'rejected',
): RejectedPlan => ({
  kind: 'refused',
  refusal: { stage: 'route', reason, outcome, cause, hint },
})

/** Thrown when a spawn is held or rejected. No process was launched, no prompt was sent, and no key remains active. */
export class SpawnRefused extends Failure {
  readonly stage: RejectionStage
  readonly reason: string
  readonly outcome: SpawnRejection['outcome']
  /** The id of the deciding policy, if any. */
  readonly policyId: string | null
  /** Identifies the record in the shadow log. */
  readonly decisionId: string | null

  constructor(rejection: SpawnRejection, decision: { policy_id: string | null; decision_id: string } | null) {
    super('refused', `spawn ${rejection.outcome} (${rejection.reason}): ${rejection.cause}`, rejection.hint)
    this.name = 'SpawnRefused'
    this.stage = rejection.stage
    this.reason = rejection.reason
    this.outcome = rejection.outcome
    this.policyId = decision?.policy_id ?? null
    this.decisionId = decision?.decision_id ?? null
  }
}

export function createLaunchError(
  code: string,
  { argv, cwd }: { argv: readonly string[]; cwd?: string },
  route: { policyId: string | null; decisionId: string | null },
): SpawnRefused {
  const reason = { ENOENT: 'program-not-found', EACCES: 'program-not-executable' }[code] ?? 'launch-failed'
  const cause = `${argv[0]} cannot be started${cwd ? ` in ${cwd}` : ''} (${code})`
  const hint = 'check that the program is installed, executable and on PATH'
  const decision = route.decisionId ? { policy_id: route.policyId, decision_id: route.decisionId } : null
  return new SpawnRefused({ stage: 'launch', reason, outcome: 'rejected', cause, hint }, decision)
}
