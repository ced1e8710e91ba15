import type { AuditResponse } from '../../factory/api/wire.ts'
import { getLiveData, type QueryState } from './polling-query.ts'

export type ChainStatus = 'unread' | 'verified' | 'broken' | 'not-re-read'

/** Returns `verified` only if the latest poll of `audit` succeeded and reported a valid hash chain. */
export function getChainStatus(audit: QueryState<AuditResponse>): ChainStatus {
  if (!audit.last) return 'unread'
  if (audit.status === 'unavailable') return 'not-re-read'
  return audit.last.data.verified ? 'verified' : 'broken'
}

/** True if the latest poll verified the hash chain. The factory rejects a rollback otherwise. */
export const canRollBack = (audit: QueryState<AuditResponse>): boolean => getLiveData(audit)?.verified === true
