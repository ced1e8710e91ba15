import assert from 'node:assert/strict'
import type { Lease } from '../../src/gateway/keys/store.ts'
import type { StorageService } from './_storage-service.ts'
import { pickItem, type Swarm } from './_swarm.ts'
import { beginExpiryCheck, beginKeyCheck, type KeyState } from './features/_key-model.ts'

const SHORT_TTL_MS = 400
const LONG_TTL_MS = 86_400_000

export const buildLease = (number: number, issuedAtMs: number, ttlMs = LONG_TTL_MS): Lease => ({
  keyId: String(number).padStart(26, '0'),
  tokenHash: '0'.repeat(64),
  principal: { kind: 'role', id: 'planner', spawn_id: null, session_id: null, issue_number: null, pr_number: null },
  repoSlug: 'acme-store',
  repoClass: 'client',
  lane: 'anthropic',
  captureBodies: false,
  issuedAtMs,
  expiresAtMs: issuedAtMs + ttlMs,
  binding: null,
})

type TrackedLease = KeyState & { lease: Lease }

/** Calls the lease store, and checks each result against the calls that it has acknowledged. */
export class LeaseStoreModel {
  readonly #swarm: Swarm
  readonly #keys: TrackedLease[] = []
  readonly #attempts = new Map<number, Lease>()
  #leaseCount = 0

  constructor(swarm: Swarm) {
    this.#swarm = swarm
  }

  async claimAttempt(service: StorageService, attemptNumber: number): Promise<void> {
    const lease = this.#createLease(service, attemptNumber === 0)
    const { keyId, issuedAtMs, expiresAtMs } = lease
    const verdict = { outcome: 'selected', reason: 'matched-policy', lane: 'anthropic' } as const
    const attempt = {
      idHash: `attempt-${attemptNumber}`,
      signature: '',
      verdict,
      keyId,
      recordedAtMs: issuedAtMs,
      expiresAtMs,
    }
    const checkExpiry = beginExpiryCheck(this.#swarm)
    const previousAtStart = this.#attempts.get(attemptNumber)
    const result = await service.call(({ leases }) => leases.claimAttempt(attempt, lease))
    if (!result || result.kind === 'full') return

    const previous = this.#attempts.get(attemptNumber)
    const returnedKeyId = result.kind === 'known' ? result.attempt.keyId : keyId
    if (previous && checkExpiry(previous.expiresAtMs) === 'live')
      assert.equal(returnedKeyId, previous.keyId, 'a retained attempt has a second lease')
    if (previousAtStart && checkExpiry(previousAtStart.expiresAtMs) === 'dead')
      assert.notEqual(returnedKeyId, previousAtStart.keyId, 'an expired attempt was replayed')
    if (result.kind === 'known') return
    this.#attempts.set(attemptNumber, lease)
    this.#keys.push({ lease, expiresAtMs, revocation: 'never' })
  }

  async addLease(service: StorageService, isShortLived: boolean): Promise<void> {
    const lease = this.#createLease(service, isShortLived)
    if (await service.call(({ leases }) => leases.addUnboundLease(lease)))
      this.#keys.push({ lease, expiresAtMs: lease.expiresAtMs, revocation: 'never' })
  }

  async revokeKey(service: StorageService, index: number): Promise<void> {
    const key = pickItem(this.#keys, index)
    if (!key) return
    if (key.revocation === 'never') key.revocation = 'requested'
    if ((await service.call(({ leases }) => leases.revokeKey(key.lease.keyId))) !== undefined)
      key.revocation = 'acknowledged'
  }

  /** Checks the lease at `index`, or every lease. */
  async checkLeases(service: StorageService, index?: number): Promise<void> {
    const keys = this.#keys.filter((key) => index === undefined || key === pickItem(this.#keys, index))
    const checkKey = beginKeyCheck(this.#swarm, keys)
    const found = await service.call(({ leases }) =>
      Promise.all(keys.map(({ lease }) => leases.findLease(lease.keyId))),
    )
    for (const [keyIndex, lease] of found?.entries() ?? []) {
      const key = keys[keyIndex] as TrackedLease
      assert.notEqual(checkKey(key), lease ? 'dead' : 'live', `a lease is wrongly ${lease ? 'present' : 'missing'}`)
      if (lease) assert.deepEqual(JSON.parse(JSON.stringify(lease)), key.lease)
    }
  }

  #createLease({ host }: StorageService, isShortLived: boolean): Lease {
    return buildLease(++this.#leaseCount, host.nowMs(), isShortLived ? SHORT_TTL_MS : LONG_TTL_MS)
  }
}
