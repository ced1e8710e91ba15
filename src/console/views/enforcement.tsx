import { useState } from 'react'
import type { CanaryResponse } from '../../factory/api/wire.ts'
import type { RepositoryEnforcement } from '../../factory/enforcement/canary-status.ts'
import type { EnforcementMode } from '../../factory/enforcement/mode.ts'
import { formatList } from '../../factory/policy/format.ts'
import { formatCount } from '../../protocol/format.ts'
import { ActionButton } from '../actions/action-button.tsx'
import { Badge, createTextFilter, MessageText, Notice, Panel, SearchInput } from '../components/basics.tsx'
import { QueryView } from '../components/query-view.tsx'
import { Link, useObservable, useSession, useUrlState } from '../components/session.tsx'
import { Table } from '../components/table.tsx'
import { GateNotice } from '../components/write-bar.tsx'
import { BlastRadiusSection } from './blast-radius.tsx'
import { ShadowSection } from './shadow.tsx'

const MAX_PROBLEM_NOTICES = 3
const MODE_LABELS: Record<EnforcementMode, string> = { off: 'only observed', canary: 'canary', enforced: 'enforced' }

export function EnforcementPage() {
  const { repo } = useUrlState()
  return (
    <QueryView query={useSession().queries.canary} resourceName="the enforcement status">
      {(canary) => (
        <>
          <GateNotice gate={canary.write_gate} />
          <EnforcementProblems />
          <div className="halves even">
            <EnforcedListPanel canary={canary} />
            <CanaryPanel canary={canary} />
          </div>
          <RepositoriesPanel canary={canary} />
          {canary.repos.some((row) => row.repo === repo) && (
            <div className="split">
              <BlastRadiusSection />
              <ShadowSection enabled={canary.shadow_enabled} />
            </div>
          )}
        </>
      )}
    </QueryView>
  )
}

export const EnforcementProblems = () =>
  useObservable(useSession().queries.canary)
    .last?.data.problems.slice(0, MAX_PROBLEM_NOTICES)
    .map(({ message, cure: hint }) => (
      <Notice key={message} tone="bad" title="Enforcement needs attention.">
        <MessageText fragments={[message, hint]} />
      </Notice>
    ))

function EnforcedListPanel({ canary: { repos, enforced_repos, state } }: { canary: CanaryResponse }) {
  const enforcedCount = repos.filter(({ mode }) => mode === 'enforced').length
  const toolbar = (
    <span className="end row">
      {(enforced_repos.length > 0 || state !== 'disarmed') && (
        <ActionButton className="danger" action={{ kind: 'disable', repos: 'all' }}>
          Turn all off…
        </ActionButton>
      )}
      {enforcedCount < repos.length && (
        <ActionButton action={{ kind: 'enable', repos: 'all' }}>Enforce all…</ActionButton>
      )}
    </span>
  )
  return (
    <Panel title={`Enforced in ${formatCount(enforcedCount)} of ${formatCount(repos.length)}`} toolbar={toolbar}>
      <p className="pad muted">
        In an enforced repository, policy chooses each agent’s model and account, and guardrails also apply to agents
        that bypass the gateway. {enforced_repos.includes('*') && 'Repositories added later are enforced too.'}
        {enforced_repos.length > 0 && !enforced_repos.includes('*') && (
          <>
            The list is <code>{formatList(enforced_repos)}</code>.
          </>
        )}
      </p>
    </Panel>
  )
}

const CanaryPanel = ({ canary: { armed_repo, state } }: { canary: CanaryResponse }) => (
  <Panel
    title={armed_repo ? `Canary armed for ${armed_repo}` : 'Canary disarmed'}
    toolbar={
      state !== 'disarmed' && (
        <ActionButton className="end" action={{ kind: 'disarm' }}>
          Disarm…
        </ActionButton>
      )
    }
  >
    <p className="pad muted">
      The canary tries enforcement on one repository first. It binds only the agents that already use the gateway, and
      one step undoes it.
    </p>
  </Panel>
)

function RepositoriesPanel({ canary }: { canary: CanaryResponse }) {
  const { repo } = useUrlState()
  const [filter, setFilter] = useState('')
  const matchesFilter = createTextFilter(filter)
  const rows = canary.repos.filter((row) => (repo === null ? matchesFilter(row.repo) : row.repo === repo))
  const unenforcedNames = rows.filter(({ mode }) => mode !== 'enforced').map((row) => row.repo)
  const toolbar =
    repo === null ? (
      <>
        <span className="muted">Choose one to see what enforcing it changes.</span>
        <SearchInput label="Filter repositories" value={filter} onText={setFilter} />
        {filter && unenforcedNames.length > 1 && (
          <ActionButton action={{ kind: 'enable', repos: unenforcedNames }}>
            Enforce these {formatCount(unenforcedNames.length)}…
          </ActionButton>
        )}
      </>
    ) : (
      <Link className="end" to={{ repo: null }}>
        All repositories
      </Link>
    )
  return (
    <Panel title={repo === null ? 'Repositories' : 'This repository'} toolbar={toolbar}>
      <Table
        label="Enforcement by repository"
        rows={rows}
        pageSize={25}
        getRowKey={(row) => row.repo}
        empty="No repository matches."
        columns={[
          {
            title: 'Repository',
            getSortKey: (row) => row.repo,
            renderCell: (row) => (
              <>
                <Link to={{ repo: row.repo }} className="pick" data-item data-leaves>
                  {row.repo}
                </Link>
                <small className="note below-medium">{MODE_LABELS[row.mode]}</small>
              </>
            ),
          },
          {
            title: 'Policy is',
            visibleFrom: 'medium',
            getSortKey: ({ mode }) => mode,
            renderCell: ({ mode }) => <Badge tone={mode === 'off' ? 'neutral' : 'accent'}>{MODE_LABELS[mode]}</Badge>,
          },
          { title: 'The gateway', visibleFrom: 'medium', renderCell: (row) => <GovernedBadge {...row} /> },
          { title: 'Actions', kind: 'controls', width: 210, renderCell: (row) => <ModeButtons {...row} /> },
        ]}
      />
    </Panel>
  )
}

function GovernedBadge({ governed, mode }: RepositoryEnforcement) {
  if (governed === null) return <Badge tone="warn">unknown</Badge>
  if (!governed) return <span className="muted">does not require policy</span>
  return mode === 'off' ? <Badge tone="bad">refuses every agent</Badge> : <Badge tone="accent">requires policy</Badge>
}

const ModeButtons = ({ repo, mode }: RepositoryEnforcement) =>
  mode === 'enforced' ? (
    <ActionButton className="small" action={{ kind: 'disable', repos: [repo] }}>
      Stop enforcing…
    </ActionButton>
  ) : (
    <>
      {mode === 'off' && (
        <ActionButton className="small" action={{ kind: 'arm', repo }}>
          Arm canary…
        </ActionButton>
      )}
      <ActionButton className="small" action={{ kind: 'enable', repos: [repo] }}>
        Enforce…
      </ActionButton>
    </>
  )
