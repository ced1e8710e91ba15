import type { AccountsView, AccountView } from '../../protocol/views.ts'
import { Badge, Cost, MessageText, Notice, type Tone } from '../components/basics.tsx'
import { useObservable, useSession } from '../components/session.tsx'
import { formatDuration, formatRelativeTime } from '../format.ts'
import { FAILOVER_LABELS } from '../labels.ts'
import { getLiveGatewayData } from '../state/polling-query.ts'

export const ReloadErrorNotices = ({ view }: { view: AccountsView }) =>
  view.reload_errors.map(({ source, detail, hint }) => (
    <Notice key={source} tone="warn" title={`The gateway could not reload its ${source}, and uses the earlier values.`}>
      <MessageText fragments={[detail, hint]} />
    </Notice>
  ))

/** One error does not degrade an account, but an operator should see that its latest request failed. */
export const isLastRequestFailed = ({ last_error, last_success_at }: AccountView): boolean =>
  last_error !== null && last_error.at > (last_success_at ?? '')

export function getHealthLabel(account: AccountView): [Tone, string] {
  const { health, configured } = account
  if (!configured) return ['warn', 'no key']
  if (health !== 'degraded' && isLastRequestFailed(account)) return ['warn', 'last request failed']
  return health === 'unverified' ? ['neutral', 'idle'] : [health === 'healthy' ? 'good' : 'bad', health]
}

export function AccountBadges({ account }: { account: AccountView }) {
  const [tone, label] = getHealthLabel(account)
  return (
    <>
      <Badge tone={tone}>{label}</Badge>{' '}
      {account.administrative_state !== 'enabled' && <Badge tone="warn">{account.administrative_state}</Badge>}{' '}
      {account.cooldown_until && <Badge tone="warn">cooling down</Badge>}
    </>
  )
}

export const formatLastError = ({ last_error: error }: AccountView, nowMs: number): string | null =>
  error &&
  `${error.status_code ? `HTTP ${error.status_code} ` : ''}${FAILOVER_LABELS[error.cause]}, ${formatRelativeTime(error.at, nowMs)}`

/** Health and counts are kept in the gateway's memory, so they start again with each restart. */
export function describeWindow({ as_of, evidence_since, window_seconds, scope }: AccountsView): string {
  const isRecentStart = Date.parse(as_of) - Date.parse(evidence_since) < window_seconds * 1000
  const range = isRecentStart
    ? `since the gateway started, ${formatRelativeTime(evidence_since, Date.parse(as_of))}`
    : `in the last ${formatDuration(window_seconds * 1000)}`
  return `${range}${scope.requests === 'replica' ? ', on one replica' : ''}`
}

export function MonthSpend({ account }: { account: AccountView }) {
  const spend = getLiveGatewayData(useObservable(useSession().queries.spend))
  const group = spend?.groups.find(({ key }) => key === account.account_id)
  return spend ? <Cost totalUsd={group?.total_cost_usd ?? 0} estimatedUsd={group?.estimated_cost_usd ?? 0} /> : '–'
}
