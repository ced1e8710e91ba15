import { timingSafeEqual } from 'node:crypto'
import type { FailoverCause } from '../../protocol/account.ts'
import { type ApiName, DEFAULT_API } from '../../protocol/api.ts'
import { computeSha256Hex } from '../../protocol/canonical.ts'
import type { MintReason, Principal } from '../../protocol/mint.ts'
import { getLegacyAccountId, type Provider } from '../../protocol/model.ts'
import type { RepoClass } from '../../protocol/repo.ts'

/** Immutable after the mint. */
export interface RouteBinding {
  /** Trimmed, with the caller's letter case. Compare it with `normalizeName`. */
  readonly effectiveModel: string
  readonly policyId: string | null
  readonly policyRevision: number
  readonly snapshotHash: string
  readonly routeDecisionId: string
  readonly mintDecisionId: string
}

export interface Lease {
  readonly keyId: string
  readonly tokenHash: string
  readonly principal: Principal
  readonly repoSlug: string
  readonly repoClass: RepoClass
  /** The provider of the first account. */
  readonly lane: Provider
  readonly captureBodies: boolean
  readonly issuedAtMs: number
  readonly expiresAtMs: number
  /** Null on a v1 key. */
  readonly binding: RouteBinding | null
  /** Canonical. This and the following fields are absent from leases that 0.1.0 stored. */
  readonly repo?: string | undefined
  readonly api?: ApiName | undefined
  /** In failover order. It has one element unless `fallbackOn` is set. */
  readonly accountIds?: AccountIds | undefined
  readonly fallbackOn?: readonly FailoverCause[] | undefined
  readonly additionalModels?: readonly string[] | undefined
  readonly maxCostUsd?: number | undefined
}

export type AccountIds = readonly [string, ...string[]]

export const getLeaseAccountIds = (lease: Lease): AccountIds => lease.accountIds ?? [getLegacyAccountId(lease.lane)]

export const getLeaseApi = (lease: Lease): ApiName => lease.api ?? DEFAULT_API

/** The stored decision of a mint attempt. */
export interface MintResult {
  outcome: 'selected' | 'held' | 'rejected'
  reason: MintReason
  /** The provider of `accountId`. */
  lane: Provider | null
  /** Absent from attempts that 0.1.0 stored, whose account is the legacy account of `lane`. */
  accountId?: string | undefined
  /** The element of `fallback_models` that was bound, if any. */
  fallbackModel?: string | undefined
}

/** Only a request with the same `signature` can replay an attempt, so the remaining decision fields are not stored. */
export interface Attempt {
  /** A hash of `mint_attempt_id`, which has a fixed length and alphabet for any input. */
  readonly idHash: string
  readonly signature: string
  readonly verdict: MintResult
  readonly keyId: string | null
  readonly recordedAtMs: number
  readonly expiresAtMs: number
}

export type ClaimResult = { kind: 'recorded' } | { kind: 'known'; attempt: Attempt } | { kind: 'full' }

/** The file store returns synchronously from memory. A promise rejects with `StoreUnavailable`. */
export type LeaseLookup = Lease | null | Promise<Lease | null>

/** The part of the lease store that the data plane uses. */
export interface LeaseFinder {
  /** Null if the key is unknown, expired or revoked. */
  findLease(keyId: string): LeaseLookup
}

export interface StoreStatus {
  available: boolean
  /** Null if the store is unavailable. */
  attempts: number | null
}

/**
 * A write that resolves is durable. A write that rejects with `StoreUnavailable` may or may not have been committed.
 */
export interface LeaseStore extends LeaseFinder {
  /** Atomically records `attempt` and `lease`, unless `attempt.idHash` already exists or the table is full. */
  claimAttempt(attempt: Attempt, lease: Lease | null): Promise<ClaimResult>
  addUnboundLease(lease: Lease): Promise<'recorded' | 'full'>
  /** Resolves to true if the key was active. */
  revokeKey(keyId: string): Promise<boolean>
  /** Counts the active leases by their first account id. */
  countLeases(): Promise<Map<string, number>>
  /** Newest first. */
  listNewestLeases(limit: number): Promise<Lease[]>
  /** Returns every active lease whose `repoSlug` normalizes to `slug`, newest first. */
  listRepositoryLeases(slug: string): Promise<Lease[]>
  getStatus(): Promise<StoreStatus>
  /** Deletes expired attempts and leases. Correctness does not depend on when it is called. */
  reapExpiredRecords(): Promise<void>
  close(): Promise<void>
}

const KEY_TOKEN_PATTERN = /^hfgw_([0-9A-Z]{26})\.[\w-]{43}$/

/** Returns the active lease for `token`, or null. */
export function authenticateToken(leases: LeaseFinder, token: string): LeaseLookup {
  const keyId = KEY_TOKEN_PATTERN.exec(token)?.[1]
  if (!keyId) return null
  const lookup = leases.findLease(keyId)
  return lookup instanceof Promise ? lookup.then((lease) => verifyToken(token, lease)) : verifyToken(token, lookup)
}

const verifyToken = (token: string, lease: Lease | null): Lease | null =>
  lease && timingSafeEqual(Buffer.from(computeSha256Hex(token)), Buffer.from(lease.tokenHash)) ? lease : null
