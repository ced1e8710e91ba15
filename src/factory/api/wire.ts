// Request and response bodies of the factory's HTTP API. Types only, so that the console can import this module.
import type { BudgetsView } from '../../protocol/budget.ts'
import type { AuditView } from '../../protocol/operator.ts'
import type { SpendResponse } from '../../protocol/spend.ts'
import type { AccountsView, ActiveRoutesView, GovernedReposView, RecentRoutesView } from '../../protocol/views.ts'
import type { EnforcementAuditPage } from '../enforcement/audit.ts'
import type { Backtest } from '../enforcement/backtest/backtest.ts'
import type { BlastRadius } from '../enforcement/blast-radius.ts'
import type { CanaryStatus } from '../enforcement/canary-status.ts'
import type { ShadowRecord, ShadowReport } from '../enforcement/shadow-report.ts'
import type { EditEffect } from '../operations/edit-effect.ts'
import type { EnforcementPreview } from '../operations/preview-enforcement.ts'
import type { CellChange, Matrix } from '../policy/matrix.ts'
import type { PolicyInput, RoutingPolicy, SnapshotState } from '../policy/schema.ts'
import type { PolicyIssue } from '../policy/validate.ts'
import type { PolicyChange } from '../workspace/diff.ts'
import type { HistoryEntry, HistoryPage } from '../workspace/history.ts'
import type { Mutation } from '../workspace/mutation.ts'
import type { MutationError, MutationErrorCode } from '../workspace/mutation-error.ts'
import type { PolicyDiff } from '../workspace/record.ts'
import type { Verification } from '../workspace/verification.ts'

export type { HistoryEntry, MutationError, MutationErrorCode, PolicyChange, PolicyDiff }

export type WriteGate = 'enabled' | 'workspace-disabled' | 'dashboard-not-loopback' | 'no-operator-identity'

export type ErrorCode =
  | MutationErrorCode
  | Exclude<WriteGate, 'enabled'>
  | 'unauthenticated-operator'
  | 'host-not-loopback'
  | 'repo-required'
  | 'aggregate-is-read-only'
  | 'unknown-repo'
  | 'invalid-request'
  | 'request-too-large'
  | 'settings-invalid'
  | 'decision-not-found'
  | 'gateway-refused'
  | 'gateway-unreachable'
  | 'not-found'
  | 'internal-error'

/** The body of every non-2xx response. */
export interface ErrorResponse extends Omit<MutationError, 'code'> {
  code: ErrorCode
}

/** `GET /api/gateway/policies?repo=` or `?scope=host`. With `&revision=`, the set is that revision's, and is not editable. */
export interface PoliciesResponse {
  scope: 'repo' | 'host'
  /** `host` for the host workspace. */
  repo: string
  state: SnapshotState
  /** Why the state is `corrupt`. */
  problem: string | null
  revision: number
  content_hash: string
  policies: readonly RoutingPolicy[]
  editable_policy_ids: string[]
  issues: PolicyIssue[]
  /** Everything that blocks writes, including damage to the audit log that leaves `state` as `ok`. */
  problems: MutationError[]
  /** The enabled host policies that can match this repository. Null in the host scope. */
  host: { state: SnapshotState; revision: number; policies: RoutingPolicy[] } | null
  /** The accounts that `account_pool` and `provider_lock` can name. */
  accounts: Array<{ account_id: string; provider: string; configured: boolean }>
  write_gate: WriteGate
  editable: boolean
}

export interface RepoSummary {
  repo: string
  slug: string
  state: SnapshotState
  revision: number
  policy_count: number
  editable_count: number
  issue_count: number
  /** Everything that blocks writes. Absent if there is nothing. */
  problems?: MutationError[]
}

/** `GET /api/gateway/policies?repo=__all__` */
export interface AggregateResponse {
  scope: 'aggregate'
  editable: false
  write_gate: WriteGate
  repos: RepoSummary[]
  host: RepoSummary
}

/** `GET /api/gateway/policies/effective?repo=&requirement=kind:value` */
export type EffectiveRoutesResponse = Matrix

/** `GET /api/gateway/policies/audit?repo=&limit=&before=&brief=1` */
export type AuditResponse = HistoryPage & Verification

/** The body of a preview or a mutation. */
export type MutationBody = Mutation<PolicyInput>

/**
 * `POST /api/gateway/policies/preview?repo=&requirement=&brief=1`.
 * With `brief`, `before.cells` and `after.cells` are empty and `cells` holds only those that change.
 */
export interface PreviewResponse extends EditEffect {
  writable: boolean
  stale: boolean
  /** Why no new set could be planned; `diff` is then empty. */
  rejection: MutationErrorCode | null
  /** The error that the mutation would return. Null if `writable`. */
  refusal: MutationError | null
  expected_revision: number
  next_revision: number
  issues: PolicyIssue[]
  before: Matrix
  after: Matrix
  cells: CellChange[]
}

/** `POST /api/gateway/policies/mutations?repo=&brief=1`. With `brief`, `policies` is left out. */
export interface MutationResponse {
  revision: number
  prior_revision: number
  content_hash: string
  audit_seq: number
  actor: string
  diff: PolicyDiff
  policies?: readonly RoutingPolicy[]
}

/** `GET` and `PUT /api/gateway/canary`. It waits two seconds at most for the gateway. */
export type CanaryResponse = CanaryStatus & { write_gate: WriteGate }

/** The body of the `PUT`: a configured repository arms, and null or `""` disarms. */
export interface CanaryBody {
  repo: string | null
  /** The `revision` and `host_revision` of the blast radius that was reviewed. If either is stale, arming gets 409. */
  expected_revision?: number
  expected_host_revision?: number
}

/** The body of `POST /api/gateway/enforcement`. `GET` on that path returns a `CanaryResponse`. */
export interface EnforcementBody {
  action: 'enable' | 'disable'
  /** Names and globs. Disabling `all` also disarms the canary. */
  repos: 'all' | string[]
  /** From the preview. If one is stale, enabling gets 409. */
  expected_revisions?: Record<string, number>
}

/** The response to a change of either switch. Only switching off can succeed with an `audit_problem`. */
export type EnforcementChangeResponse = CanaryResponse & { audit_problem: string | null }

/** `GET /api/gateway/enforcement/preview?repo=&repo=`. Without `repo`, it covers every repository. */
export type EnforcementPreviewResponse = EnforcementPreview

/** `GET /api/gateway/enforcement/audit?limit=&before=` */
export type EnforcementAuditResponse = EnforcementAuditPage

/** `GET /api/gateway/canary/blast-radius?repo=` and `GET /api/gateway/enforcement/blast-radius?repo=` */
export type BlastRadiusResponse = BlastRadius

/** `POST /api/gateway/policies/backtest?repo=&scope=&since=`. The body is a mutation, or `{}` for the saved policies. */
export type BacktestResponse = Backtest

/** `GET /api/gateway/shadow?repo=` */
export type ShadowResponse = ShadowReport

/** `GET /api/gateway/shadow/decisions/{decision_id}?repo=` and `GET /api/gateway/shadow/spawns/{spawn_id}?repo=` */
export type DecisionResponse = ShadowRecord

/** A relayed gateway view. The HTTP status is always 200, and the query string is forwarded unchanged. */
export type RelayResponse<Data> =
  | { available: true; source_state: 'available'; data: Data }
  | {
      available: false
      source_state: 'not-configured' | 'unreachable' | 'invalid'
      /** A system error code, or a reason code such as `unauthenticated`. */
      code: string
      data: null
      detail: string
      hint: string
    }

/** Keyed by path under `/api/gateway/`. */
export interface RelayResponses {
  accounts: RelayResponse<AccountsView>
  'routes/active': RelayResponse<ActiveRoutesView>
  'routes/recent': RelayResponse<RecentRoutesView>
  spend: RelayResponse<SpendResponse>
  'governed-repos': RelayResponse<GovernedReposView>
  budgets: RelayResponse<BudgetsView>
  audit: RelayResponse<AuditView>
}

/** `GET /healthz`. While the settings cannot be read it is a 503 `settings-invalid`. */
export interface HealthResponse {
  status: 'ok'
  write_gate: WriteGate
  /** The data root, with symbolic links resolved. Null unless `write_gate` is `enabled`. */
  data_root: string | null
}
