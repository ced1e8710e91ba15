import { ACCOUNT_STATES } from '../../protocol/account.ts'
import { formatCount } from '../../protocol/format.ts'
import type { AccountsView, AccountView } from '../../protocol/views.ts'
import { ActionButton } from '../actions/action-button.tsx'
import { getAccountVerb } from '../actions/describe-action.ts'
import { DescriptionList, EmptyState, MessageText, Panel } from '../components/basics.tsx'
import { Link } from '../components/session.tsx'
import { formatDateTime, formatRelativeTime } from '../format.ts'
import { AccountBadges, describeWindow, formatLastError, isLastRequestFailed, MonthSpend } from './account-health.tsx'
import { CloseDetailButton } from './traffic.tsx'

export const StateButtons = ({ account, view: { revision } }: { account: AccountView; view: AccountsView }) =>
  ACCOUNT_STATES.filter((state) => state !== account.administrative_state).map((state) => (
    <ActionButton
      key={state}
      className={state === 'disabled' ? 'small danger' : 'small'}
      action={{ kind: 'set-account-state', account, state, revision }}
    >
      {getAccountVerb(state)}…
    </ActionButton>
  ))

function describeHealth(account: AccountView): string {
  const { health_reason, credential_env } = account
  if (health_reason === 'credential-missing')
    return `the gateway has no key for it; set ${credential_env ? `\`${credential_env}\`` : 'its key file'}, and restart the gateway`
  if (health_reason === 'upstream-errors')
    return 'the provider has failed several recent requests; three successes in a row clear this'
  if (isLastRequestFailed(account)) return 'its latest request failed'
  return health_reason === 'no-evidence' ? 'no recent request has tried it' : 'recent requests are being served'
}

export function AccountDetail({ account, view }: { account: AccountView | undefined; view: AccountsView }) {
  if (!account)
    return (
      <Panel isSidebar title="Account" toolbar={<CloseDetailButton />}>
        <EmptyState>The gateway has no such account.</EmptyState>
      </Panel>
    )
  const nowMs = Date.parse(view.as_of)
  const noneText = `none since the gateway started, ${formatDateTime(view.evidence_since)}`
  return (
    <Panel
      isSidebar
      title={account.account_id}
      toolbar={
        <>
          <AccountBadges account={account} />
          <CloseDetailButton />
        </>
      }
    >
      <div className="pad stack">
        <p className="lead">
          <MessageText fragments={[describeHealth(account)]} />
        </p>
        <div className="row">
          <StateButtons account={account} view={view} />
        </div>
        <DescriptionList
          entries={{
            'Last error': formatLastError(account, nowMs) ?? noneText,
            'Last success': account.last_success_at ? formatDateTime(account.last_success_at) : noneText,
            'Cooldown ends': account.cooldown_until && formatRelativeTime(account.cooldown_until, nowMs),
            Failovers: `${formatCount(account.failover_count)} ${describeWindow(view)}`,
            Agents: account.lease_count,
            'In flight': `${formatCount(account.in_flight_count)}${account.max_concurrent_requests ? ` of ${formatCount(account.max_concurrent_requests)}` : ''}`,
            'This month': (
              <Link to={{ view: 'spend', repo: null, days: 'month', filters: { account: account.account_id } }}>
                <MonthSpend account={account} />
              </Link>
            ),
            Billing: account.billing === 'flat_rate' ? 'flat rate' : 'metered',
            Provider: account.provider_binding,
            Endpoint: account.base_origin,
            APIs: account.apis.join(', '),
            Models: account.models.join(', '),
            Repositories: account.repo_ids.join(', ') || 'all',
          }}
        />
      </div>
    </Panel>
  )
}
