import type { Attempt, Lease } from '../../keys/store.ts'
import { RecordInterner } from './record-interner.ts'

/**
 * `expiredByMs` deletes the earlier leases that had expired by that time, so that they stay expired if the gateway
 * restarts after the clock has stepped back.
 */
export type MintRecord = { attempt: Attempt } | { lease: Lease } | { revoked: string } | { expiredByMs: number }

/** In-memory attempts and leases, in insertion order. An expired entry remains until it is reaped. */
export class MintTable {
  readonly attempts = new Map<string, Attempt>()
  readonly leases = new Map<string, Lease>()
  unboundLeaseCount = 0
  readonly #interner = new RecordInterner()
  #latestExpiryMs = 0
  /**
   * The largest amount by which an attempt expires before an earlier one. 0 unless the clock moved back or the TTL was
   * lowered.
   */
  #maxExpiryInversionMs = 0

  get recordCount(): number {
    return this.attempts.size + this.leases.size
  }

  applyRecord(record: MintRecord): void {
    if ('attempt' in record) this.#putAttempt(this.#interner.internAttempt(record.attempt))
    else if ('lease' in record) this.#putLease(this.#interner.internLease(record.lease))
    else if ('revoked' in record) this.deleteLease(record.revoked)
    else this.reapLeases(record.expiredByMs)
  }

  /**
   * Applies `record` unless it has expired by `nowMs`. Half of a log may be expired, and must not be loaded even
   * temporarily.
   */
  restoreRecord(record: MintRecord, nowMs: number): void {
    const entry = 'attempt' in record ? record.attempt : 'lease' in record ? record.lease : null
    const expiryMs = 'expiredByMs' in record ? record.expiredByMs : entry?.expiresAtMs
    if (expiryMs === undefined || expiryMs > nowMs) this.applyRecord(record)
  }

  #putAttempt(attempt: Attempt): void {
    // An expired id can be reused. Delete its old key, which a backward clock jump would otherwise make valid again.
    const oldKeyId = this.attempts.get(attempt.idHash)?.keyId
    if (oldKeyId && oldKeyId !== attempt.keyId) this.deleteLease(oldKeyId)
    this.attempts.delete(attempt.idHash)
    this.attempts.set(attempt.idHash, attempt)
    this.#latestExpiryMs = Math.max(this.#latestExpiryMs, attempt.expiresAtMs)
    this.#maxExpiryInversionMs = Math.max(this.#maxExpiryInversionMs, this.#latestExpiryMs - attempt.expiresAtMs)
  }

  #putLease(lease: Lease): void {
    if (!lease.binding && !this.leases.has(lease.keyId)) this.unboundLeaseCount += 1
    this.leases.set(lease.keyId, lease)
  }

  deleteLease(keyId: string): void {
    if (this.leases.get(keyId)?.binding === null) this.unboundLeaseCount -= 1
    this.leases.delete(keyId)
  }

  reapAttempts(nowMs: number): void {
    for (const { idHash, keyId, expiresAtMs } of this.attempts.values()) {
      if (expiresAtMs - this.#maxExpiryInversionMs > nowMs) return
      if (expiresAtMs > nowMs) continue
      this.attempts.delete(idHash)
      if (keyId) this.deleteLease(keyId)
    }
  }

  reapLeases(nowMs: number): void {
    for (const { keyId, expiresAtMs } of this.leases.values()) if (expiresAtMs <= nowMs) this.deleteLease(keyId)
  }

  /** The table may be modified during iteration. */
  *iterateRecords(): Generator<MintRecord> {
    for (const attempt of this.attempts.values()) yield { attempt }
    for (const lease of this.leases.values()) yield { lease }
  }
}
