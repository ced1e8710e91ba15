import { formatIsoTime } from '../../io/time.ts'
import { getAccountDisplayName } from '../../protocol/account.ts'
import type { AccountHealth, AccountView } from '../../protocol/views.ts'
import type { RequestTracker } from '../ledger/request-tracker.ts'
import type { RegisteredAccount } from './registry.ts'
import type { AccountService } from './service.ts'

function getAccountHealth(isConfigured: boolean, isDegraded: boolean, answeredCount: number): AccountHealth {
  if (!isConfigured) return { health: 'unverified', health_reason: 'credential-missing' }
  if (isDegraded) return { health: 'degraded', health_reason: 'upstream-errors' }
  if (answeredCount === 0) return { health: 'unverified', health_reason: 'no-evidence' }
  return { health: 'healthy', health_reason: null }
}

/** Counts the open requests by the id of their lease's current account. */
export function countInFlight(requestTracker: RequestTracker, accounts: AccountService): Map<string, number> {
  const counts = new Map<string, number>()
  for (const { lease } of requestTracker.listInFlight()) {
    const { id } = accounts.getCurrentAccount(lease)
    counts.set(id, (counts.get(id) ?? 0) + 1)
  }
  return counts
}

const formatOptionalTime = (timeMs: number | null): string | null => (timeMs === null ? null : formatIsoTime(timeMs))

export interface AccountViewInput {
  accounts: AccountService
  leaseCounts: ReadonlyMap<string, number>
  inFlightCounts: ReadonlyMap<string, number>
  windowSeconds: number
  nowMs: number
}

export function buildAccountView(account: RegisteredAccount, input: AccountViewInput): AccountView {
  const { id, target, apis, models, repo_ids, billing, max_concurrent_requests } = account
  const health = input.accounts.getHealth(id)
  const { lastError } = health
  const stats = health.counter.getStats(input.windowSeconds)
  const cooldownMs = health.getRemainingCooldownMs()
  const leaseCount = input.leaseCounts.get(id) ?? 0
  const inFlightCount = input.inFlightCounts.get(id) ?? 0
  return {
    account_id: id,
    display_name: getAccountDisplayName(account),
    provider_binding: account.provider,
    // Only the origin is exposed, because some providers put a tenant secret in the URL path.
    base_origin: target?.origin ?? null,
    auth_style: target && account.auth,
    credential_env: account.api_key_env,
    // A value that names no readable file may be a pasted key.
    credential_file: target && account.api_key_file,
    configured: target !== null,
    administrative_state: input.accounts.getState(id),
    ...{ apis, models, repo_ids, billing, max_concurrent_requests },
    leased: leaseCount > 0,
    lease_count: leaseCount,
    in_flight: inFlightCount > 0,
    in_flight_count: inFlightCount,
    observed: stats.lastObservedAtMs !== null,
    observed_request_count: stats.answeredCount + stats.abortedCount,
    observed_aborted_count: stats.abortedCount,
    observed_error_count: stats.errorCount,
    failover_count: stats.failoverCount,
    last_observed_at: formatOptionalTime(stats.lastObservedAtMs),
    ...getAccountHealth(target !== null, health.isDegraded, stats.answeredCount),
    last_error: lastError && {
      cause: lastError.cause,
      status_code: lastError.statusCode,
      at: formatIsoTime(lastError.atMs),
    },
    last_success_at: formatOptionalTime(health.lastSuccessAtMs),
    cooldown_until: cooldownMs > 0 ? formatIsoTime(input.nowMs + cooldownMs) : null,
  }
}
