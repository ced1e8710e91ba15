import { formatExactMoney, formatMoney } from '../../protocol/format.ts'
import type { LeaseView } from '../../protocol/views.ts'
import { ActionButton } from '../actions/action-button.tsx'
import { Badge, Cost, DescriptionList, EmptyState, Panel } from '../components/basics.tsx'
import { GatewayQueryView } from '../components/query-view.tsx'
import { Link, useObservable, useSession, useSlugFormatter } from '../components/session.tsx'
import { Table } from '../components/table.tsx'
import { formatDateTime, formatTimeOfDay, formatWorkItem } from '../format.ts'
import { RequestCost } from './requests.tsx'
import { CloseDetailButton, DecisionSection, RequestStatusBadge } from './traffic.tsx'

export function AgentDetail() {
  const { selectedTraffic, queries } = useSession()
  const selected = useObservable(selectedTraffic)
  const requestsState = useObservable(queries.agentRequests)
  const formatSlug = useSlugFormatter()
  if (!selected)
    return (
      <Panel isSidebar title="Agent" toolbar={<CloseDetailButton />}>
        <EmptyState>
          {requestsState.status === 'loading'
            ? 'Reading the agent…'
            : 'That agent is not listed, and has no recent request.'}
        </EmptyState>
      </Panel>
    )
  const { row, hasEnded } = selected
  const lease = 'issued_at' in row ? row : null
  const toolbar = (
    <>
      {hasEnded ? <Badge>ended</Badge> : lease && <Badge tone="good">running</Badge>}
      <span className="end">{lease && !hasEnded && <StopButton lease={lease} />}</span>
      <CloseDetailButton />
    </>
  )
  return (
    <Panel isSidebar title="Agent" toolbar={toolbar}>
      <div className="pad">
        <DescriptionList
          entries={{
            Role: `${row.principal_id} ${formatWorkItem(row)}`,
            Repository: formatSlug(row.repo_slug),
            Model: lease && getModel(lease),
            'May also call': lease?.additional_models.join(', '),
            Account: <Link to={{ view: 'accounts', selection: row.account_id }}>{row.account_id}</Link>,
            'Fails over to': lease?.account_ids.filter((id) => id !== row.account_id).join(', '),
            [hasEnded ? 'Cost when last seen' : 'Cost so far']: lease && <LeaseCost lease={lease} />,
            'Cost limit': lease?.max_cost_usd != null && formatMoney(lease.max_cost_usd),
            Started: lease && formatDateTime(lease.issued_at),
            'Key expires': lease && !hasEnded && formatDateTime(lease.expires_at),
            'Key id': <code>{row.key_id}</code>,
          }}
        />
      </div>
      <AgentRequests keyId={row.key_id} />
      <DecisionSection row={row} />
    </Panel>
  )
}

const MAX_DETAIL_REQUESTS = 5

const AgentRequests = ({ keyId }: { keyId: string }) => (
  <>
    <div className="section pad row">
      <h3>Latest requests</h3>
      <Link className="end" to={{ view: 'live', filters: { agent: keyId } }}>
        All of its requests
      </Link>
    </div>
    <GatewayQueryView query={useSession().queries.agentRequests} resourceName="its requests">
      {({ routes }) => (
        <Table
          label="Requests of this agent"
          rows={routes.slice(0, MAX_DETAIL_REQUESTS)}
          getRowKey={({ request_id }) => request_id}
          empty="None has finished recently."
          columns={[
            {
              title: 'Started',
              width: 88,
              renderCell: ({ request_id, started_at }) => (
                <Link to={{ view: 'live', filters: { agent: keyId }, selection: request_id }}>
                  {formatTimeOfDay(started_at)}
                </Link>
              ),
            },
            { title: 'Result', renderCell: (request) => <RequestStatusBadge request={request} /> },
            { title: 'Cost', kind: 'number', width: 100, renderCell: (request) => <RequestCost request={request} /> },
          ]}
        />
      )}
    </GatewayQueryView>
  </>
)

/** An unbound key has no model of its own, so the models that it has called are shown. */
export const getModel = (lease: LeaseView): string => lease.effective_model ?? lease.models.join(', ')

export const LeaseCost = ({ lease }: { lease: LeaseView }) => (
  <Cost totalUsd={lease.total_cost_usd} estimatedUsd={lease.estimated_cost_usd} formatAmount={formatExactMoney} />
)

export const StopButton = ({ lease }: { lease: LeaseView }) => (
  <ActionButton className="small danger" action={{ kind: 'stop-agent', lease }}>
    Stop…
  </ActionButton>
)
