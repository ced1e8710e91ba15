import assert from 'node:assert/strict'
import type { MintV2Input } from '../../../src/protocol/mint.ts'
import { buildMintRequest, buildUnboundMintRequest } from '../../../world/index.ts'
import { pickItem, type Swarm } from '../_swarm.ts'
import { beginExpiryCheck, MODELS, type Model, type TrackedKey } from './_key-model.ts'

const REPO_FIELDS = { repo: 'acme/keys', repo_slug: 'acme-keys' }
const DEFAULT_LIMITS = { maxAttempts: 250_000, maxTtlSeconds: 86_400 }
/** With these limits, a run can fill the attempt table, compact the mint log and outlive an attempt. */
const SMALL_LIMITS = [
  { maxAttempts: 2, maxTtlSeconds: 86_400 },
  { maxAttempts: 1, maxTtlSeconds: 2 },
  { maxAttempts: 4, maxTtlSeconds: 2 },
]
/** Each makes a mint request one that must be rejected. */
const INVALID_FIELDS: Array<Partial<MintV2Input>> = [
  { ttl_seconds: 86_401 },
  { repo_slug: 'acme-other' },
  { repo: 'keys' },
  { requirement_kind: 'literal_family', requirement_value: 'claude-opus' },
  { capture_bodies: true, repo_class: 'hydraflow' },
]

/** Mints keys, and checks each decision against the attempts that were acknowledged before. */
export class KeyMinter {
  readonly keys: TrackedKey[] = []
  /** The acknowledged attempts, by number. */
  readonly attempts = new Map<number, { keyId: string; expiresAtMs: number }>()
  readonly #sentAttempts = new Set<number | string>()
  readonly #swarm: Swarm
  readonly #limits: typeof DEFAULT_LIMITS

  constructor(swarm: Swarm) {
    const { choose, gateway } = swarm.world
    this.#swarm = swarm
    this.#limits = choose.oneOf('mint limits', [DEFAULT_LIMITS, ...(swarm.isExclusive ? SMALL_LIMITS : [])])
    for (const replica of gateway.replicas) {
      replica.env = {
        ...replica.env,
        GATEWAY_MAX_TRACKED_ATTEMPTS: `${this.#limits.maxAttempts}`,
        GATEWAY_MAX_KEY_TTL_SECONDS: `${this.#limits.maxTtlSeconds}`,
      }
    }
  }

  /** Every request with one `attempt` number is identical, so it is a replay while the gateway retains the attempt. */
  async mintBoundKey({ attempt, replica }: { attempt: number; replica: number }): Promise<void> {
    const swarm = this.#swarm
    const model = MODELS[attempt % MODELS.length] as Model
    const fields = { ...this.#buildKeyFields(attempt === 0), effective_model: model, issue_number: attempt + 1 }
    const request = buildMintRequest(`att-${attempt}`, fields)
    const [previous, checkExpiry] = [this.attempts.get(attempt), beginExpiryCheck(swarm)]
    this.#sentAttempts.add(attempt)
    const response = await swarm.awaitResponse(swarm.getGateway(replica).control('POST', '/control/v2/keys', request))
    if (!response) return

    const { decision, key_id, token } = response.json
    const previousLiveness = previous && checkExpiry(previous.expiresAtMs)
    if (previousLiveness === 'live') assert.equal(key_id, previous?.keyId, 'a retained attempt was not replayed')
    if (previousLiveness === 'dead') assert.notEqual(key_id, previous?.keyId, 'an expired attempt was replayed')
    if (decision?.reason === 'mint-capacity-exhausted' && this.#sentAttempts.size > this.#limits.maxAttempts)
      return swarm.world.reached('the attempt table was full')
    assert.equal(decision?.outcome, 'selected', response.text)

    const expiresAtMs = Date.parse(decision.recorded_at) + this.#limits.maxTtlSeconds * 1000
    this.attempts.set(attempt, { keyId: key_id, expiresAtMs })
    const retainedAttempts = [...this.attempts.values()].filter((known) => checkExpiry(known.expiresAtMs) === 'live')
    assert(retainedAttempts.length <= this.#limits.maxAttempts, 'more attempts are retained than the table can hold')
    if (token) this.#trackKey(response.json, model, true)
    else swarm.world.reached('a mint was replayed')
  }

  async mintInvalidKey({ index, replica }: { index: number; replica: number }): Promise<void> {
    const attemptId = `invalid-${index % INVALID_FIELDS.length}`
    const request = buildMintRequest(attemptId, { ...this.#buildKeyFields(false), ...pickItem(INVALID_FIELDS, index) })
    this.#sentAttempts.add(attemptId)
    const gateway = this.#swarm.getGateway(replica)
    const response = await this.#swarm.awaitResponse(gateway.control('POST', '/control/v2/keys', request))
    assert(!response || (response.status === 200 && response.json.token === null), `${attemptId} got ${response?.text}`)
  }

  async mintUnboundKey(parameters: { model: Model; isShortLived: boolean; replica: number }): Promise<void> {
    const { model, isShortLived, replica } = parameters
    const provider_binding = model.startsWith('glm') ? 'zai-harness' : 'anthropic'
    const request = buildUnboundMintRequest({ ...this.#buildKeyFields(isShortLived), provider_binding })
    const gateway = this.#swarm.getGateway(replica)
    const response = await this.#swarm.awaitResponse(gateway.control('POST', '/control/v1/keys', request))
    if (!response) return
    assert.equal(response.status, 201, response.text)
    this.#trackKey(response.json, model, false)
  }

  #buildKeyFields(isShortLived: boolean) {
    return { ...REPO_FIELDS, ttl_seconds: isShortLived ? 1 : Math.min(3600, this.#limits.maxTtlSeconds) }
  }

  #trackKey(
    { key_id, token, expires_at }: Record<'key_id' | 'token' | 'expires_at', string>,
    model: Model,
    isBound: boolean,
  ) {
    this.keys.push({ key_id, token, model, isBound, expiresAtMs: Date.parse(expires_at), revocation: 'never' })
  }
}
