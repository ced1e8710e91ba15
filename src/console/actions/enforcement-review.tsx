import type { CanaryResponse } from '../../factory/api/wire.ts'
import { matchesRepository } from '../../factory/enforcement/mode.ts'
import { formatList } from '../../factory/policy/format.ts'
import { formatCount } from '../../protocol/format.ts'
import { isGlob } from '../../protocol/glob.ts'
import { Badge, Notice } from '../components/basics.tsx'
import { ProblemMessage } from '../components/query-view.tsx'
import { useObservable, useSession } from '../components/session.tsx'
import { Table } from '../components/table.tsx'
import type { PendingAction } from '../state/action-control.ts'
import { type Action, type ActionReview, getReviewPath } from '../state/actions.ts'

/** Shows the blast radius of an action that switches enforcement on, and warns about one that switches it off. */
export function EnforcementReview({ pending: { action, review } }: { pending: PendingAction }) {
  const canary = useObservable(useSession().queries.canary).last?.data
  const releasedRepos = canary ? listReleasedRepositories(action, canary) : []
  const governedRepos = releasedRepos.filter(({ governed }) => governed !== false)
  const expandedGlobs = canary ? listExpandedGlobs(action, canary) : []
  return (
    <>
      {getReviewPath(action) && !review && (
        <p className="muted" aria-busy>
          Computing what this changes…
        </p>
      )}
      {review?.ok === false && (
        <Notice tone="bad" title="Cannot compute what this changes.">
          <ProblemMessage problem={review.problem} noResponseHint="" />
        </Notice>
      )}
      {review?.ok && <BlastRadiusTable review={review.data} />}
      {action.kind === 'arm' && releasedRepos[0] && <p>{releasedRepos[0].repo} goes back to default routing.</p>}
      {expandedGlobs.length > 0 && (
        <Notice tone="warn" title="Repositories added later will no longer be enforced.">
          The pattern <code>{formatList(expandedGlobs)}</code> is replaced by the other repositories that it matches
          now.
        </Notice>
      )}
      {governedRepos.length > 0 && (
        <Notice
          tone="warn"
          title={`The gateway ${governedRepos[0]?.governed ? 'still requires' : 'may still require'} policy for ${formatList(governedRepos.map(({ repo }) => repo))}.`}
        >
          While it does, every agent there that uses it is refused. To avoid that, first remove the repository from{' '}
          <code>GATEWAY_GOVERNED_REPOS</code> and restart the gateway.
        </Notice>
      )}
    </>
  )
}

/** Lists the repositories whose enforcement `action` ends. */
function listReleasedRepositories(action: Action, { repos }: CanaryResponse) {
  if (action.kind === 'arm' || action.kind === 'disarm') return repos.filter(({ mode }) => mode === 'canary')
  if (action.kind !== 'disable') return []
  const patterns = action.repos
  if (patterns === 'all') return repos.filter(({ mode }) => mode !== 'off')
  return repos.filter(({ repo, armed }) => !armed && patterns.some((pattern) => matchesRepository(pattern, repo)))
}

/** Lists the globs of `enforced_repos` that `action` replaces by names, because a glob cannot express an exception. */
function listExpandedGlobs(action: Action, { enforced_repos }: CanaryResponse): string[] {
  const names = action.kind === 'disable' && action.repos !== 'all' ? action.repos : []
  return enforced_repos.filter((pattern) => isGlob(pattern) && names.some((name) => matchesRepository(pattern, name)))
}

function BlastRadiusTable({ review }: { review: ActionReview }) {
  const rows = 'repos' in review ? review.repos : [review]
  const createCountColumn = (title: string, effect: 'refuse' | 'move' | 'pin') => ({
    title,
    kind: 'number' as const,
    renderCell: ({ counts, snapshot_state }: (typeof rows)[number]) =>
      snapshot_state === 'corrupt'
        ? effect === 'refuse' && <Badge tone="bad">all: damaged</Badge>
        : formatCount(counts[effect]),
  })
  return (
    <>
      <div className="panel">
        <Table
          label="Effect by repository"
          rows={rows.toSorted((left, right) => right.counts.refuse - left.counts.refuse)}
          pageSize={8}
          getRowKey={({ repo }) => repo}
          empty="All of them are enforced already."
          columns={[
            { title: 'Repository', renderCell: ({ repo }) => repo },
            {
              title: 'Revision',
              visibleFrom: 'medium',
              kind: 'number',
              renderCell: ({ revision, snapshot_state }) => (snapshot_state === 'corrupt' ? '–' : revision),
            },
            createCountColumn('Refused', 'refuse'),
            createCountColumn('Moved', 'move'),
            createCountColumn('Pinned', 'pin'),
          ]}
        />
      </div>
      <small className="muted">
        The figures count kinds of agent. A pinned agent keeps its model, but that becomes the only one it may call, for
        subagents too.
      </small>
    </>
  )
}
