import { useState } from 'react'
import { formatExactMoney } from '../../protocol/format.ts'
import type { ActiveRoutesView, RecentRoutesView } from '../../protocol/views.ts'
import { Button, CellText, Cost, DescriptionList, EmptyState, Panel, SegmentedControl } from '../components/basics.tsx'
import { GatewayQueryView } from '../components/query-view.tsx'
import {
  Link,
  SelectableItem,
  useObservable,
  useSession,
  useSlugFormatter,
  useUrlState,
} from '../components/session.tsx'
import { Table } from '../components/table.tsx'
import { formatDateTime, formatDuration, formatElapsed, formatTimeOfDay, formatWorkItem } from '../format.ts'
import { listRequests, type RequestRow } from '../state/traffic.ts'
import { CloseDetailButton, CoverageNote, DecisionSection, PauseButton, RequestStatusBadge } from './traffic.tsx'

const STATUS_FILTERS = {
  All: () => true,
  'In flight': (request: RequestRow) => !('status' in request),
  Failed: (request: RequestRow) =>
    'status' in request && (request.status !== 'completed' || (request.status_code ?? 0) >= 400),
}
type StatusFilter = keyof typeof STATUS_FILTERS

export function RequestsPage() {
  const { queries } = useSession()
  const { selection } = useUrlState()
  return (
    <GatewayQueryView query={queries.active} resourceName="the requests">
      {(active) => (
        <GatewayQueryView query={queries.recent} resourceName="the recent requests">
          {(recent) => (
            <div className={selection ? 'split' : undefined}>
              <RequestsPanel active={active} recent={recent} />
              {selection && <RequestDetail />}
            </div>
          )}
        </GatewayQueryView>
      )}
    </GatewayQueryView>
  )
}

export const RequestCost = ({ request }: { request: RequestRow }) =>
  'status' in request && request.status !== 'refused' ? (
    <Cost
      totalUsd={request.cost_usd ?? request.estimated_cost_usd}
      estimatedUsd={request.estimated_cost_usd}
      formatAmount={formatExactMoney}
    />
  ) : (
    <span className="muted">–</span>
  )

function RequestsPanel({ active, recent }: { active: ActiveRoutesView; recent: RecentRoutesView }) {
  const { navigate } = useSession()
  const { repo, filters } = useUrlState()
  const formatSlug = useSlugFormatter()
  const [statusFilter, setStatusFilter] = useState<StatusFilter>('All')
  // The model of a request in flight is known only from its key's binding.
  const getModel = (request: RequestRow) =>
    'status' in request
      ? (request.model_served ?? request.model_requested)
      : (active.leases.find(({ key_id }) => key_id === request.key_id)?.effective_model ?? null)
  const rangeText = recent.truncated
    ? `among the last ${recent.routes.length}`
    : `since the gateway started, ${formatDateTime(recent.evidence_since)}`
  const toolbar = (
    <>
      <SegmentedControl
        label="Status"
        options={Object.keys(STATUS_FILTERS) as StatusFilter[]}
        value={statusFilter}
        getLabel={String}
        onValue={setStatusFilter}
      />
      {filters.agent && (
        <Button aria-pressed onClick={() => navigate({ filters: {} })}>
          One agent only ×
        </Button>
      )}
      <span className="end row">
        <CoverageNote
          listedCount={active.in_flight.length}
          total={active.in_flight_count}
          scope={active.scope.requests}
        />
        <PauseButton />
      </span>
    </>
  )
  return (
    <Panel title="Latest requests" toolbar={toolbar}>
      <Table
        label="Requests"
        rows={listRequests(active, recent, filters.agent).filter(STATUS_FILTERS[statusFilter])}
        getRowKey={({ request_id }) => request_id}
        empty={
          statusFilter === 'In flight'
            ? 'No request is in flight.'
            : `No ${statusFilter === 'Failed' ? 'failed ' : ''}request ${rangeText}.`
        }
        columns={[
          {
            title: 'Started',
            width: 84,
            visibleFrom: 'medium',
            renderCell: ({ started_at }) => formatTimeOfDay(started_at),
          },
          {
            title: 'Agent',
            renderCell: (request) => (
              <>
                <SelectableItem id={request.request_id} title={request.principal_id}>
                  {request.principal_id}
                </SelectableItem>{' '}
                <span className="muted">{formatWorkItem(request)}</span>
              </>
            ),
          },
          !repo && {
            title: 'Repository',
            visibleFrom: 'medium',
            renderCell: ({ repo_slug }) => <CellText text={formatSlug(repo_slug)} />,
          },
          { title: 'Model', visibleFrom: 'medium', renderCell: (request) => <CellText text={getModel(request)} /> },
          { title: 'Account', visibleFrom: 'wide', renderCell: ({ account_id }) => <CellText text={account_id} /> },
          { title: 'Result', width: 164, renderCell: (request) => <RequestStatusBadge request={request} /> },
          {
            title: 'Duration',
            kind: 'number',
            width: 80,
            visibleFrom: 'wide',
            renderCell: (request) =>
              'status' in request ? formatDuration(request.latency_ms) : formatElapsed(request.age_seconds * 1000),
          },
          { title: 'Cost', kind: 'number', width: 100, renderCell: (request) => <RequestCost request={request} /> },
        ]}
      />
    </Panel>
  )
}

function RequestDetail() {
  const selected = useObservable(useSession().selectedTraffic)
  const formatSlug = useSlugFormatter()
  if (!selected || !('request_id' in selected.row))
    return (
      <Panel isSidebar title="Request" toolbar={<CloseDetailButton />}>
        <EmptyState>That request is not among the recent ones.</EmptyState>
      </Panel>
    )
  const request = selected.row
  const finished = 'status' in request ? request : null
  const toolbar = (
    <>
      {!finished && selected.hasEnded ? <span className="muted">ended</span> : <RequestStatusBadge request={request} />}
      <CloseDetailButton />
    </>
  )
  return (
    <Panel isSidebar title="Request" toolbar={toolbar}>
      <div className="pad">
        <DescriptionList
          entries={{
            Agent: (
              <Link to={{ view: 'agents', selection: request.key_id }}>
                {`${request.principal_id} ${formatWorkItem(request)}`.trim()}
              </Link>
            ),
            Repository: formatSlug(request.repo_slug),
            Account: <Link to={{ view: 'accounts', selection: request.account_id }}>{request.account_id}</Link>,
            Attempts: finished?.attempts
              .map(({ account_id, status_code }) => `${account_id} (${status_code ?? 'no response'})`)
              .join(' → '),
            'Asked for': finished?.model_requested,
            Served: finished?.model_served,
            Failure: finished?.failure_reason,
            Started: formatDateTime(request.started_at),
            Duration: finished && formatDuration(finished.latency_ms),
            Cost: finished && <RequestCost request={request} />,
            Path: request.path,
            Id: <code>{request.request_id}</code>,
          }}
        />
      </div>
      <DecisionSection row={request} />
    </Panel>
  )
}
