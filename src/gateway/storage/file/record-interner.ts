import type { AccountIds, Attempt, Lease } from '../../keys/store.ts'

const MAX_INTERNED_VALUES = 10_000

/**
 * Copies records with their repeated strings and mint results interned. A full table would otherwise use a third more
 * memory.
 */
export class RecordInterner {
  readonly #strings = new Map<string, string>()
  readonly #objects = new Map<string, object>()
  #lastAccountIds: AccountIds | undefined

  internAttempt({ idHash, signature, verdict, keyId, recordedAtMs, expiresAtMs }: Attempt): Attempt {
    return { idHash, signature, verdict: this.#internObject(verdict), keyId, recordedAtMs, expiresAtMs }
  }

  internLease(lease: Lease): Lease {
    const { principal, binding } = lease
    return {
      ...lease,
      principal: { ...principal, id: this.#internString(principal.id) },
      repoSlug: this.#internString(lease.repoSlug),
      lane: this.#internString(lease.lane),
      binding: binding && {
        ...binding,
        effectiveModel: this.#internString(binding.effectiveModel),
        policyId: binding.policyId && this.#internString(binding.policyId),
        snapshotHash: this.#internString(binding.snapshotHash),
      },
      repo: lease.repo && this.#internString(lease.repo),
      accountIds: lease.accountIds && this.#internAccountIds(lease.accountIds),
      fallbackOn: lease.fallbackOn && this.#internObject(lease.fallbackOn),
    }
  }

  /** Consecutive leases usually have the same list, and comparing it is cheaper than serializing it. */
  #internAccountIds(ids: AccountIds): AccountIds {
    const lastIds = this.#lastAccountIds
    if (lastIds?.length === ids.length && lastIds.every((id, index) => id === ids[index])) return lastIds
    this.#lastAccountIds = this.#internObject(ids)
    return this.#lastAccountIds
  }

  /** Keyed by the complete JSON of `value`, so that two results that differ in any field are never merged. */
  #internObject<Value extends object>(value: Value): Value {
    if (this.#objects.size >= MAX_INTERNED_VALUES) this.#objects.clear()
    return this.#objects.getOrInsert(JSON.stringify(value), value) as Value
  }

  #internString<Text extends string>(text: Text): Text {
    const interned = this.#strings.get(text)
    if (interned !== undefined) return interned as Text
    if (this.#strings.size >= MAX_INTERNED_VALUES) this.#strings.clear()
    this.#strings.set(text, text)
    return text
  }
}
