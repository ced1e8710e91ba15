import type { CanaryResponse } from '../../factory/api/wire.ts'
import { formatCount } from '../../protocol/format.ts'
import { findNearestName } from '../../protocol/suggest.ts'
import { VIEW_LABELS } from '../labels.ts'
import { getViewShortcut } from '../shortcuts.ts'
import { getLiveData } from '../state/polling-query.ts'
import { VIEWS } from '../state/url-state.ts'
import { Badge, Button, Notice } from './basics.tsx'
import { describeGatewayProblem } from './query-view.tsx'
import { Link, useObservable, useRepositoryNames, useSession, useUrlState } from './session.tsx'

export function Header() {
  const { operator } = useSession()
  const urlState = useUrlState()
  return (
    <header className="top">
      <div className="row">
        <Link to={{ view: 'overview', repo: null }} className="brand">
          hfroute
        </Link>
        <RepoPicker />
        <span className="end row">
          <StatusBadges />
          {useObservable(operator) === 'held' && <Button onClick={operator.clearToken}>Forget token</Button>}
          <span className="muted wide-only">Times are UTC</span>
        </span>
      </div>
      <nav aria-label="Views">
        {VIEWS.map((view, index) => (
          <Link
            key={view}
            to={{ view }}
            title={`Shortcut: ${getViewShortcut(index)}`}
            aria-keyshortcuts={getViewShortcut(index)}
            aria-current={view === urlState.view ? 'page' : undefined}
          >
            {VIEW_LABELS[view].title}
          </Link>
        ))}
      </nav>
    </header>
  )
}

function RepoPicker() {
  const { navigate } = useSession()
  const { repo } = useUrlState()
  const listedNames = useRepositoryNames() ?? []
  const names = repo === null || listedNames.includes(repo) ? listedNames : [repo, ...listedNames]
  return (
    <select aria-label="Repository" value={repo ?? ''} onChange={({ target }) => navigate({ repo: target.value })}>
      <option value="">All repositories</option>
      {names.map((name) => (
        <option key={name}>{name}</option>
      ))}
    </select>
  )
}

export function UnknownRepositoryNotice() {
  const { repo } = useUrlState()
  const names = useRepositoryNames()
  if (repo === null || names === null || names.includes(repo)) return null
  const nearestName = findNearestName(repo, names)
  return (
    <Notice tone="warn" title={`Unknown repository ${repo}.`}>
      hfroute.json does not list it.{' '}
      {nearestName && (
        <>
          Did you mean <Link to={{ repo: nearestName }}>{nearestName}</Link>?
        </>
      )}
    </Notice>
  )
}

function formatEnforcedRepositories({ repos }: CanaryResponse): string | null {
  const [first, ...others] = repos.filter(({ mode }) => mode !== 'off')
  if (!first) return null
  return others.length === 0
    ? first.repo
    : `${formatCount(others.length + 1)} of ${formatCount(repos.length)} repositories`
}

function StatusBadges() {
  const { queries } = useSession()
  const queryState = useObservable(queries.canary)
  const gateway = getLiveData(useObservable(queries.gateway))
  const canary = getLiveData(queryState)
  if (queryState.status === 'unavailable')
    return <Badge tone="bad">{queryState.problem.kind === 'lost' ? 'Factory unreachable' : 'Status unknown'}</Badge>
  const enforcedText = canary && formatEnforcedRepositories(canary)
  return (
    <>
      {gateway?.available === false && <Badge tone="bad">{describeGatewayProblem(gateway)}</Badge>}
      {canary && canary.problems.length > 0 && (
        <Link to={{ view: 'canary' }} className="badge bad">
          Enforcement needs attention
        </Link>
      )}
      {canary && (
        <Link to={{ view: 'canary' }} className={`badge ${enforcedText ? 'accent' : 'neutral'}`}>
          Enforcing {enforcedText ?? 'nothing'}
        </Link>
      )}
    </>
  )
}
