// The writes that need a confirmation and no form.
import type {
  BlastRadiusResponse,
  CanaryBody,
  EnforcementBody,
  EnforcementPreviewResponse,
} from '../../factory/api/wire.ts'
import type { AccountState } from '../../protocol/account.ts'
import type { Budget, BudgetsView } from '../../protocol/budget.ts'
import { toRepositorySlug } from '../../protocol/repo.ts'
import type { AccountView, LeaseView } from '../../protocol/views.ts'
import { type ApiRequest, buildApiPath } from './api.ts'

/**
 * `revision` is that of the gateway's view in which the action was chosen. Stopping an agent and switching enforcement
 * off cite none: they must succeed whatever else has changed.
 */
export type Action =
  | { kind: 'arm'; repo: string }
  | { kind: 'disarm' }
  | { kind: 'enable' | 'disable'; repos: EnforcementBody['repos'] }
  | { kind: 'stop-agent'; lease: LeaseView }
  | { kind: 'set-account-state'; account: AccountView; state: AccountState; revision: number }
  | { kind: 'pause'; repo: string; budgetId: string; revision: number }
  | { kind: 'remove-budget'; budget: Budget; revision: number }

/** The blast radius that the operator sees before switching enforcement on, and whose revisions the write cites. */
export type ActionReview = BlastRadiusResponse | EnforcementPreviewResponse

const MAX_PAUSE_SLUG_LENGTH = 52

/** Returns the path of the `ActionReview` of `action`, or null if it needs none. */
export function getReviewPath(action: Action): string | null {
  if (action.kind === 'arm') return buildApiPath('canary/blast-radius', { repo: action.repo })
  if (action.kind !== 'enable') return null
  return buildApiPath('enforcement/preview', { repo: action.repos === 'all' ? null : action.repos })
}

export function buildActionRequest(action: Action, review: ActionReview | null): ApiRequest {
  switch (action.kind) {
    case 'arm': {
      const { revision, host_revision } = review as BlastRadiusResponse
      const body: CanaryBody = { repo: action.repo, expected_revision: revision, expected_host_revision: host_revision }
      return { method: 'PUT', path: buildApiPath('canary'), body }
    }
    case 'disarm':
      return { method: 'PUT', path: buildApiPath('canary'), body: { repo: null } satisfies CanaryBody }
    case 'enable':
    case 'disable': {
      const expected_revisions = (review as EnforcementPreviewResponse | null)?.expected_revisions
      const body: EnforcementBody = { action: action.kind, repos: action.repos, expected_revisions }
      return { method: 'POST', path: buildApiPath('enforcement'), body }
    }
    case 'stop-agent':
      return { method: 'DELETE', path: buildApiPath(`keys/${action.lease.key_id}`) }
    case 'set-account-state': {
      const body = { state: action.state, expected_revision: action.revision }
      return { method: 'PUT', path: buildApiPath(`accounts/${action.account.account_id}/state`), body }
    }
    case 'pause': {
      // The period does not affect a limit of 0, and `day` has the fewest earlier rows to count.
      const body = {
        limit_usd: 0,
        period: 'day',
        match: { repo_ids: [action.repo] },
        expected_revision: action.revision,
      }
      return { method: 'PUT', path: buildApiPath(`budgets/${action.budgetId}`), body }
    }
    case 'remove-budget':
      return {
        method: 'DELETE',
        path: buildApiPath(`budgets/${action.budget.id}`, { expected_revision: action.revision }),
      }
  }
}

/** Returns the repository that `budget` pauses, or null if it does anything other than refuse all of one repository. */
export function getPausedRepository({ limit_usd, action, match: { repo_ids, ...otherMatch } }: Budget): string | null {
  const [repo = '*'] = repo_ids
  const isWholeRepository =
    repo_ids.length === 1 && !/[*?[]/.test(repo) && Object.values(otherMatch).flat().length === 0
  return limit_usd === 0 && action === 'refuse' && isWholeRepository ? repo : null
}

/** Returns the action that pauses `repo`, with an id that replaces none of the existing `budgets`. */
export function createPauseAction(repo: string, { budgets, revision }: BudgetsView): Action {
  const baseId = `pause-${toRepositorySlug(repo).slice(0, MAX_PAUSE_SLUG_LENGTH)}`
  const usedIds = new Set(budgets.map(({ id }) => id))
  let budgetId = baseId
  for (let suffix = 2; usedIds.has(budgetId); suffix += 1) budgetId = `${baseId}-${suffix}`
  return { kind: 'pause', repo, budgetId, revision }
}
