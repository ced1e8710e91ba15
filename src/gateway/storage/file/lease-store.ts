import { join } from 'node:path'
import { openWriteAheadLog } from '../../../io/write-ahead-log.ts'
import type { Ports } from '../../../ports.ts'
import { toRepositorySlug } from '../../../protocol/repo.ts'
import { createClockStepDetector } from '../../keys/clock-step.ts'
import { type Attempt, type ClaimResult, getLeaseAccountIds, type Lease, type LeaseStore } from '../../keys/store.ts'
import { type MintRecord, MintTable } from './mint-table.ts'

// A v1 mint records no attempt, so `maxTrackedAttempts` does not limit its keys.
const MAX_UNBOUND_LEASES = 250_000
const MAX_SLACK_RECORDS = 10_000
// A sweep may visit every entry, so a client that retries against a full table must not trigger one per request.
const MIN_SWEEP_INTERVAL_MS = 1000

const MINT_LOG_FORMAT = {
  name: 'hfroute-mint-log',
  version: 1,
  corruptionEffect: 'a revoked key could come back',
  corruptionHint: 'move the file aside and start again; every live key then stops working',
}

/** Returns the number of obsolete records that a log may have before it is compacted. */
export const getSlackRecords = ({ maxTrackedAttempts }: { maxTrackedAttempts: number }): number =>
  Math.min(maxTrackedAttempts, MAX_SLACK_RECORDS)

/** The caller must hold the lock on `stateDir`. */
export async function openFileLeaseStore(
  ports: Pick<Ports, 'disk' | 'clock' | 'log'>,
  { stateDir, maxTrackedAttempts }: { stateDir: string; maxTrackedAttempts: number },
): Promise<LeaseStore> {
  const { clock } = ports
  const table = new MintTable()
  const mintLog = await openWriteAheadLog<MintRecord>(ports, {
    path: join(stateDir, 'mint.jsonl'),
    format: MINT_LOG_FORMAT,
    description: 'the mint log',
    state: table,
    slackRecords: getSlackRecords({ maxTrackedAttempts }),
    // A restart must not restore a key whose revoke failed.
    isRetried: (record) => 'revoked' in record,
  })
  const pendingCommits = new Map<string, Promise<unknown>>()
  const detectClockStep = createClockStepDetector(clock)
  let sweptAtMs = Number.NEGATIVE_INFINITY

  const isAttemptTableFull = () => table.attempts.size + pendingCommits.size >= maxTrackedAttempts
  const isUnboundLeaseTableFull = () => table.unboundLeaseCount >= MAX_UNBOUND_LEASES

  function isFullAfterEviction(isFull: () => boolean): boolean {
    if (isFull() && clock.monotonicMs() - sweptAtMs >= MIN_SWEEP_INTERVAL_MS) {
      sweptAtMs = clock.monotonicMs()
      table.reapAttempts(clock.nowMs())
      if (isUnboundLeaseTableFull()) table.reapLeases(clock.nowMs())
    }
    return isFull()
  }

  /** Deletes the leases that expired by `expiredByMs`, and logs that if there were any. */
  async function expireLeases(expiredByMs: number): Promise<void> {
    const leaseCount = table.leases.size
    table.reapLeases(expiredByMs)
    // The log reports its own failures.
    if (table.leases.size < leaseCount) await mintLog.append([{ expiredByMs }]).catch(() => {})
  }

  /**
   * Deletes the leases that a backward step of the clock would revive. It runs before each write too, so that it never
   * applies the time before the step to a lease that was minted after it.
   */
  function handleClockStep(): void {
    const unsteppedNowMs = detectClockStep()
    if (unsteppedNowMs !== null) void expireLeases(unsteppedNowMs)
  }

  function getNowMs(): number {
    handleClockStep()
    return clock.nowMs()
  }

  function findLease(keyId: string): Lease | null {
    const nowMs = getNowMs()
    const lease = table.leases.get(keyId)
    if (!lease || lease.expiresAtMs > nowMs) return lease ?? null
    table.deleteLease(keyId)
    mintLog.append([{ revoked: keyId }]).catch(() => {})
    return null
  }

  /** Iterates in place, because copying the table would allocate garbage for every view request. */
  function forEachActiveLease(visitLease: (lease: Lease) => void): void {
    const nowMs = getNowMs()
    for (const lease of table.leases.values()) if (lease.expiresAtMs > nowMs) visitLease(lease)
  }

  async function claimAttempt(attempt: Attempt, lease: Lease | null): Promise<ClaimResult> {
    const { idHash } = attempt
    handleClockStep()
    // A duplicate claim waits until the first claim with this `idHash` is durable.
    while (pendingCommits.has(idHash)) await pendingCommits.get(idHash)

    // The claim is atomic because there is no `await` between this check and `pendingCommits.set`.
    const existing = table.attempts.get(idHash)
    if (existing && existing.expiresAtMs > attempt.recordedAtMs) return { kind: 'known', attempt: existing }
    if (!existing && isFullAfterEviction(isAttemptTableFull)) return { kind: 'full' }
    const commit = mintLog
      .append(lease ? [{ attempt }, { lease }] : [{ attempt }])
      .finally(() => pendingCommits.delete(idHash))
    pendingCommits.set(idHash, commit)

    await commit
    return { kind: 'recorded' }
  }

  return {
    findLease,
    claimAttempt,
    async addUnboundLease(lease) {
      handleClockStep()
      if (isFullAfterEviction(isUnboundLeaseTableFull)) return 'full'
      await mintLog.append([{ lease }])
      return 'recorded'
    },
    async revokeKey(keyId) {
      const wasLive = findLease(keyId) !== null
      table.deleteLease(keyId)
      // Append even if the key was not active: a concurrent revoke may have removed it without having committed yet.
      await mintLog.append([{ revoked: keyId }])
      return wasLive
    },
    async countLeases() {
      const counts = new Map<string, number>()
      forEachActiveLease((lease) => {
        const [accountId] = getLeaseAccountIds(lease)
        counts.set(accountId, (counts.get(accountId) ?? 0) + 1)
      })
      return counts
    },
    async listRepositoryLeases(slug) {
      const matchesBySlug = new Map<string, boolean>()
      const leases: Lease[] = []
      forEachActiveLease((lease) => {
        if (matchesBySlug.getOrInsertComputed(lease.repoSlug, (text) => toRepositorySlug(text) === slug))
          leases.push(lease)
      })
      return leases.reverse()
    },
    async listNewestLeases(limit) {
      const ringBuffer: Lease[] = []
      let leaseCount = 0
      forEachActiveLease((lease) => {
        ringBuffer[leaseCount++ % limit] = lease
      })
      return [...ringBuffer.splice(leaseCount % limit), ...ringBuffer].reverse()
    },
    async getStatus() {
      isFullAfterEviction(isAttemptTableFull)
      return { available: mintLog.isWritable(), attempts: table.attempts.size }
    },
    async reapExpiredRecords() {
      await expireLeases(getNowMs())
      table.reapAttempts(clock.nowMs())
      mintLog.compactIfNeeded()
    },
    close: () => expireLeases(getNowMs()).then(() => mintLog.close()),
  }
}
