import type { ReactNode } from 'react'
import { formatList } from '../../factory/policy/format.ts'
import { isLegacyAccountId } from '../../protocol/account.ts'
import { formatCount, formatPlural } from '../../protocol/format.ts'
import type { AccountView } from '../../protocol/views.ts'
import { Badge, EmptyState, Panel } from '../components/basics.tsx'
import { Link, useObservable, useSession, useSlugFormatter, useUrlState } from '../components/session.tsx'
import { formatWorkItem } from '../format.ts'
import { getLiveGatewayData } from '../state/polling-query.ts'
import { OVERVIEW_ROW_COUNT } from '../state/queries.ts'
import type { UrlState } from '../state/url-state.ts'
import { AccountBadges, formatLastError, isLastRequestFailed } from './account-health.tsx'
import { LeaseCost } from './agent-detail.tsx'

const LoadingCard = ({ title }: { title: string }) => (
  <Panel title={title}>
    <p className="empty" aria-busy>
      Reading…
    </p>
  </Panel>
)

export function AgentsCard() {
  const state = useObservable(useSession().queries.active)
  const active = getLiveGatewayData(state)
  const formatSlug = useSlugFormatter()
  if (!active) return state.status === 'loading' && <LoadingCard title="Costliest agents" />
  return (
    <Card title="Costliest agents" to={{ view: 'agents' }} linkText={`${formatCount(active.lease_count)} running`}>
      {active.lease_count === 0 && <EmptyState>No agent is running.</EmptyState>}
      <ul className="entries">
        {active.leases.map((lease) => (
          <li key={lease.key_id}>
            <span>
              <Link className="pick" to={{ view: 'agents', selection: lease.key_id }}>
                {lease.principal_id}
              </Link>{' '}
              <span className="muted">
                {formatSlug(lease.repo_slug)} {formatWorkItem(lease)}
              </span>
            </span>
            <span>
              <LeaseCost lease={lease} />
            </span>
          </li>
        ))}
      </ul>
    </Card>
  )
}

// A legacy account without a key was never set up, whereas an account of the file without one is broken.
const needsAttention = (account: AccountView): boolean =>
  account.configured
    ? account.health === 'degraded' ||
      account.administrative_state !== 'enabled' ||
      account.cooldown_until !== null ||
      isLastRequestFailed(account)
    : !isLegacyAccountId(account.account_id)

export function AccountsCard() {
  const state = useObservable(useSession().queries.accounts)
  const view = getLiveGatewayData(state)
  if (!view) return state.status === 'loading' && <LoadingCard title="Account health" />
  const accounts = view.accounts
    .filter((account) => account.configured || needsAttention(account))
    .sort((left, right) => Number(needsAttention(right)) - Number(needsAttention(left)))
  const attentionCount = accounts.filter(needsAttention).length
  const healthyText = accounts.length > 0 ? 'No problem' : 'Accounts'
  const linkText = attentionCount > 0 ? formatPlural(attentionCount, 'needs attention', 'need attention') : healthyText
  return (
    <Card title="Account health" to={{ view: 'accounts' }} linkText={linkText}>
      {accounts.length === 0 && <EmptyState>No account has a key, so the gateway can serve no agent.</EmptyState>}
      <ul className="entries">
        {accounts.slice(0, OVERVIEW_ROW_COUNT).map((account) => (
          <li key={account.account_id}>
            <Link className="pick" to={{ view: 'accounts', selection: account.account_id }}>
              {account.account_id}
            </Link>
            <span>
              <AccountBadges account={account} />
            </span>
            {needsAttention(account) && (
              <small className="note full">{formatLastError(account, Date.parse(view.as_of))}</small>
            )}
          </li>
        ))}
      </ul>
    </Card>
  )
}

export function EnforcementCard() {
  const canary = useObservable(useSession().queries.canary).last?.data
  const { repo } = useUrlState()
  if (!canary) return null
  const repos = canary.repos.filter((row) => repo === null || row.repo === repo)
  const modes = [
    ['enforced', 'Enforced'],
    ['canary', 'Canary'],
    ['off', 'Only observed'],
  ] as const
  return (
    <Card title="What is enforced" to={{ view: 'canary' }} linkText="Enforcement">
      <ul className="entries">
        {modes.map(([mode, label]) => {
          const names = repos.filter((row) => row.mode === mode).map((row) => row.repo)
          return (
            <li key={mode}>
              {label}
              <Badge tone={mode !== 'off' && names.length > 0 ? 'accent' : 'neutral'}>
                {formatPlural(names.length, 'repository', 'repositories')}
              </Badge>
              <small className="note full">{formatList(names)}</small>
            </li>
          )
        })}
      </ul>
    </Card>
  )
}

export const Card = ({
  title,
  to,
  linkText,
  children,
}: {
  title: string
  to: Partial<UrlState>
  linkText: string
  children: ReactNode
}) => (
  <Panel
    title={title}
    toolbar={
      <Link className="end" to={to}>
        {linkText}
      </Link>
    }
  >
    {children}
  </Panel>
)
