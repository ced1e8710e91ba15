import { useState } from 'react'
import type { AggregateResponse, MutationError, RepoSummary } from '../../factory/api/wire.ts'
import { HOST_WORKSPACE } from '../../factory/workspace/host-workspace.ts'
import { formatCount, formatPlural } from '../../protocol/format.ts'
import { Badge, createTextFilter, MessageText, Notice, Panel, SearchInput } from '../components/basics.tsx'
import { QueryView } from '../components/query-view.tsx'
import { Link, useObservable, useSession, useUrlState } from '../components/session.tsx'
import { Table } from '../components/table.tsx'
import { GateNotice } from '../components/write-bar.tsx'

const MAX_NAMED_WORKSPACES = 8

export const formatWorkspaceName = (name: string): string => (name === HOST_WORKSPACE ? 'Host policies' : name)

export const getWorkspaceLocation = (name: string) =>
  name === HOST_WORKSPACE ? { repo: null, isHostScope: true } : { repo: name, isHostScope: false }

/** Lists the workspaces, for a view that needs one to be chosen. */
export function WorkspacesSummary() {
  const { view } = useUrlState()
  const [filter, setFilter] = useState('')
  const matchesFilter = createTextFilter(filter)
  const formatKnownCount = ({ state }: RepoSummary, count: number) =>
    state === 'corrupt' ? 'unknown' : formatCount(count)
  return (
    <QueryView query={useSession().queries.summary} resourceName="the repositories">
      {({ repos, host, write_gate }) => (
        <>
          <GateNotice gate={write_gate} />
          <Panel
            title="Choose a repository"
            toolbar={<SearchInput label="Filter repositories" value={filter} onText={setFilter} />}
          >
            <Table
              label="Repositories"
              rows={(view === 'effective' ? repos : [host, ...repos]).filter(({ repo }) => matchesFilter(repo))}
              getRowKey={({ repo }) => repo}
              empty={
                filter ? (
                  'No repository matches the filter.'
                ) : (
                  <>
                    There is no repository yet. Add one with <code>hfroute init owner/repo</code>.
                  </>
                )
              }
              columns={[
                {
                  title: 'Repository',
                  getSortKey: ({ repo }) => repo,
                  renderCell: ({ repo }) => (
                    <>
                      <Link to={getWorkspaceLocation(repo)} className="pick" data-item data-leaves>
                        {formatWorkspaceName(repo)}
                      </Link>{' '}
                      {repo === HOST_WORKSPACE && <span className="muted">for many repositories at once</span>}
                    </>
                  ),
                },
                {
                  title: 'State',
                  width: 140,
                  getSortKey: (row) => (row.problems ? 0 : 1),
                  renderCell: (row) => <WorkspaceBadge {...row} />,
                },
                {
                  title: 'Revision',
                  kind: 'number',
                  width: 100,
                  visibleFrom: 'medium',
                  renderCell: (row) => formatKnownCount(row, row.revision),
                },
                {
                  title: 'Policies',
                  kind: 'number',
                  width: 84,
                  getSortKey: (row) => row.policy_count,
                  renderCell: (row) => formatKnownCount(row, row.policy_count),
                },
                {
                  title: 'Inherited',
                  kind: 'number',
                  width: 100,
                  visibleFrom: 'medium',
                  renderCell: (row) => formatKnownCount(row, row.policy_count - row.editable_count),
                },
              ]}
            />
          </Panel>
        </>
      )}
    </QueryView>
  )
}

function WorkspaceBadge({ state, issue_count, problems }: RepoSummary) {
  if (state === 'corrupt') return <Badge tone="bad">damaged</Badge>
  if (problems) return <Badge tone="bad">history damaged</Badge>
  if (issue_count > 0) return <Badge tone="warn">{formatPlural(issue_count, 'issue')}</Badge>
  return state === 'ok' ? <Badge tone="good">intact</Badge> : <Badge>none saved</Badge>
}

/** Renders nothing while it loads, because the first read verifies every workspace's history and can be slow. */
export function DamagedWorkspacesNotice() {
  const { summary } = useSession().queries
  if (useObservable(summary).status === 'loading') return null
  return (
    <QueryView query={summary} resourceName="the policy workspaces">
      {renderDamagedWorkspaces}
    </QueryView>
  )
}

function renderDamagedWorkspaces({ host, repos }: AggregateResponse) {
  const damaged = [host, ...repos].filter(({ state, problems }) => state === 'corrupt' || problems)
  if (damaged.length === 0) return null
  return (
    <Notice
      tone="bad"
      title={`${formatPlural(damaged.length, 'policy workspace is', 'policy workspaces are')} damaged.`}
    >
      <span className="links">
        {damaged.slice(0, MAX_NAMED_WORKSPACES).map(({ repo }) => (
          <Link key={repo} to={{ view: 'policies', ...getWorkspaceLocation(repo) }}>
            {formatWorkspaceName(repo)}
          </Link>
        ))}
        {damaged.length > MAX_NAMED_WORKSPACES && <Link to={{ view: 'policies', repo: null }}>and more</Link>}
      </span>
    </Notice>
  )
}

export const WorkspaceProblems = ({ problems }: { problems: MutationError[] }) =>
  problems.map(({ code, detail, hint }) => (
    <Notice key={code + detail} tone="bad" title={`Edits are refused (${code}).`}>
      <MessageText fragments={[detail, hint]} />
    </Notice>
  ))
