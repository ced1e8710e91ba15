import { useState } from 'react'
import { formatCount, formatPlural } from '../../protocol/format.ts'
import type { ActiveRoutesView, LeaseView } from '../../protocol/views.ts'
import { CellText, createTextFilter, Panel, SearchInput } from '../components/basics.tsx'
import { GatewayQueryView } from '../components/query-view.tsx'
import { SelectableItem, useSession, useSlugFormatter, useUrlState, useWriteGate } from '../components/session.tsx'
import { Table } from '../components/table.tsx'
import { GateNotice } from '../components/write-bar.tsx'
import { formatElapsed, formatWorkItem } from '../format.ts'
import { AgentDetail, getModel, LeaseCost, StopButton } from './agent-detail.tsx'
import { CoverageNote, PauseButton } from './traffic.tsx'

export function AgentsPage() {
  const { selection } = useUrlState()
  const gate = useWriteGate()
  return (
    <GatewayQueryView query={useSession().queries.active} resourceName="the agents">
      {(active) => (
        <>
          <GateNotice gate={gate} />
          <div className={selection ? 'split' : undefined}>
            <AgentsPanel active={active} />
            {selection && <AgentDetail />}
          </div>
        </>
      )}
    </GatewayQueryView>
  )
}

function AgentsPanel({ active }: { active: ActiveRoutesView }) {
  const { repo } = useUrlState()
  const formatSlug = useSlugFormatter()
  const [filter, setFilter] = useState('')
  const matchesFilter = createTextFilter(filter)
  const getRepo = (lease: LeaseView) => lease.repo ?? formatSlug(lease.repo_slug)
  const leases = active.leases.filter(
    (lease) =>
      !filter ||
      matchesFilter(
        [
          lease.principal_id,
          getRepo(lease),
          formatWorkItem(lease),
          getModel(lease),
          lease.account_id,
          lease.key_id,
        ].join(' '),
      ),
  )
  const toolbar = (
    <>
      <CoverageNote listedCount={active.leases.length} total={active.lease_count} scope={active.scope.leases} />
      <SearchInput label="Filter agents" value={filter} onText={setFilter} />
      <PauseButton />
    </>
  )
  return (
    <Panel title={formatPlural(active.lease_count, 'running agent')} toolbar={toolbar}>
      <Table
        label="Agents"
        rows={leases}
        getRowKey={({ key_id }) => key_id}
        initialSorting={{ title: 'Cost', isDescending: true }}
        empty={
          filter ? (
            'No agent matches the filter.'
          ) : (
            <>
              No agent is running{repo && ` in ${repo}`}. Start one with <code>hfroute run</code>.
            </>
          )
        }
        columns={[
          {
            title: 'Role',
            getSortKey: ({ principal_id }) => principal_id,
            renderCell: (lease) => (
              <>
                <SelectableItem id={lease.key_id} title={lease.principal_id}>
                  {lease.principal_id}
                </SelectableItem>
                <small className="note below-medium">{`${getRepo(lease)} ${formatWorkItem(lease)}`}</small>
              </>
            ),
          },
          !repo && {
            title: 'Repository',
            visibleFrom: 'medium',
            getSortKey: getRepo,
            renderCell: (lease) => <CellText text={getRepo(lease)} />,
          },
          {
            title: 'Issue or PR',
            width: 132,
            visibleFrom: 'medium',
            getSortKey: (lease) => lease.issue_number ?? lease.pr_number ?? 0,
            renderCell: (lease) => <CellText text={formatWorkItem(lease)} />,
          },
          {
            title: 'Model',
            visibleFrom: 'medium',
            getSortKey: getModel,
            renderCell: (lease) => <CellText text={getModel(lease)} />,
          },
          {
            title: 'Account',
            visibleFrom: 'wide',
            getSortKey: ({ account_id }) => account_id,
            renderCell: ({ account_id }) => <CellText text={account_id} />,
          },
          {
            title: 'Age',
            kind: 'number',
            width: 72,
            visibleFrom: 'wide',
            getSortKey: ({ age_seconds }) => age_seconds,
            renderCell: ({ age_seconds }) => formatElapsed(age_seconds * 1000),
          },
          {
            title: 'Requests',
            kind: 'number',
            width: 88,
            visibleFrom: 'medium',
            getSortKey: ({ request_count }) => request_count ?? 0,
            renderCell: ({ request_count }) => (request_count === null ? '–' : formatCount(request_count)),
          },
          {
            title: 'Cost',
            kind: 'number',
            width: 100,
            getSortKey: ({ total_cost_usd }) => total_cost_usd ?? 0,
            renderCell: (lease) => <LeaseCost lease={lease} />,
          },
          { title: 'Actions', kind: 'controls', width: 84, renderCell: (lease) => <StopButton lease={lease} /> },
        ]}
      />
    </Panel>
  )
}
