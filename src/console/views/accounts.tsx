import { formatCount } from '../../protocol/format.ts'
import type { AccountsView, AccountView } from '../../protocol/views.ts'
import { CellText, Panel } from '../components/basics.tsx'
import { GatewayQueryView } from '../components/query-view.tsx'
import { SelectableItem, useSession, useUrlState, useWriteGate } from '../components/session.tsx'
import { Table } from '../components/table.tsx'
import { GateNotice } from '../components/write-bar.tsx'
import { formatRelativeTime } from '../format.ts'
import { AccountDetail, StateButtons } from './account-detail.tsx'
import {
  AccountBadges,
  describeWindow,
  formatLastError,
  getHealthLabel,
  MonthSpend,
  ReloadErrorNotices,
} from './account-health.tsx'

export function AccountsPage() {
  const { selection } = useUrlState()
  const gate = useWriteGate()
  return (
    <GatewayQueryView query={useSession().queries.accounts} resourceName="the accounts">
      {(view) => (
        <>
          <GateNotice gate={gate} />
          <ReloadErrorNotices view={view} />
          <div className={selection ? 'split' : undefined}>
            <AccountsPanel view={view} />
            {selection && (
              <AccountDetail view={view} account={view.accounts.find(({ account_id }) => account_id === selection)} />
            )}
          </div>
        </>
      )}
    </GatewayQueryView>
  )
}

function AccountsPanel({ view }: { view: AccountsView }) {
  const nowMs = Date.parse(view.as_of)
  const createCountColumn = (
    title: string,
    field: 'lease_count' | 'observed_request_count' | 'observed_error_count' | 'failover_count',
  ) => ({
    title,
    kind: 'number' as const,
    width: 82,
    visibleFrom: field === 'lease_count' || field === 'failover_count' ? ('wide' as const) : ('medium' as const),
    getSortKey: (account: AccountView) => account[field],
    renderCell: (account: AccountView) => formatCount(account[field]),
  })
  const toolbar = (
    <span className="muted">Requests, errors and failovers {describeWindow(view)}, for all repositories.</span>
  )
  return (
    <Panel title="Health" toolbar={toolbar}>
      <Table
        label="Accounts"
        rows={view.accounts}
        getRowKey={({ account_id }) => account_id}
        revealKey={useUrlState().selection}
        empty={
          <>
            The gateway has no account. Add one with <code>hfroute account add</code>.
          </>
        }
        columns={[
          {
            title: 'Account',
            getSortKey: ({ account_id }) => account_id,
            renderCell: ({ account_id, provider_binding }) => (
              <>
                <SelectableItem id={account_id} title={account_id}>
                  {account_id}
                </SelectableItem>
                <small className="note">{provider_binding}</small>
              </>
            ),
          },
          {
            title: 'State',
            kind: 'wrapping',
            getSortKey: (account) => getHealthLabel(account)[1],
            renderCell: (account) => <AccountBadges account={account} />,
          },
          {
            title: 'Last error and success',
            width: 256,
            visibleFrom: 'medium',
            renderCell: (account) => (
              <>
                <CellText text={formatLastError(account, nowMs) ?? 'no error'} />
                <small className="note">
                  {account.last_success_at
                    ? `succeeded ${formatRelativeTime(account.last_success_at, nowMs)}`
                    : 'no success yet'}
                </small>
              </>
            ),
          },
          createCountColumn('Agents', 'lease_count'),
          createCountColumn('Requests', 'observed_request_count'),
          createCountColumn('Errors', 'observed_error_count'),
          createCountColumn('Failovers', 'failover_count'),
          {
            title: 'This month',
            kind: 'number',
            width: 108,
            renderCell: (account) => <MonthSpend account={account} />,
          },
          {
            title: 'Actions',
            kind: 'controls',
            width: 172,
            visibleFrom: 'wide',
            renderCell: (account) => <StateButtons account={account} view={view} />,
          },
        ]}
      />
    </Panel>
  )
}
