import type { MintV1Input, MintV1Response, MintV2Response, MintV3Input } from '../../src/protocol/mint.ts'
import { normalizeName } from '../../src/protocol/text.ts'
import { isGatewayHost } from '../actors/gateway.ts'
import type { SimulationContext } from '../core/context.ts'
import { type Exchange, parseJsonFields } from '../network/exchange.ts'
import type { World } from '../world.ts'
import { isMint } from './wire.ts'

export interface IssuedKey {
  keyId: string
  token: string
  /** The requested provider of an unbound key, or the provider of the legacy account for `model`. */
  provider: string
  /** Null for an unbound key. */
  model: string | null
  additionalModels: string[]
  /** Null if the mint did not name the canonical repository. */
  repo: string | null
  /** The accounts that the mint allows. Null if it allows failover and has no pool. */
  accountIds: string[] | null
  canFailOver: boolean
  expiresAtMs: number
  /** `requested`: the gateway received a revocation, which may or may not have taken effect. */
  revocationState: 'never' | 'requested' | 'acknowledged'
}

/** Returns the wall clock time of the replica whose clock is furthest ahead. */
export const getGatewayNowMs = ({ gateway }: World): number =>
  Math.max(...gateway.replicas.map(({ host }) => host.nowMs()))

const getRevokedKeyId = ({ to, method, url }: Exchange) =>
  isGatewayHost(to) && method === 'DELETE' ? url.split('/control/v1/keys/')[1]?.split('?')[0] : undefined

/** Every key that the gateway has issued, as observed on the network. */
export class IssuedKeys {
  readonly byId = new Map<string, IssuedKey>()
  readonly #world: World

  constructor(context: SimulationContext, world: World) {
    this.#world = world
    context.on('request', (exchange) => {
      const key = this.byId.get(getRevokedKeyId(exchange) ?? '')
      if (key?.revocationState === 'never') key.revocationState = 'requested'
    })
    context.on('response', (exchange) => {
      const revoked = this.byId.get(getRevokedKeyId(exchange) ?? '')
      if (revoked && exchange.status === 200) revoked.revocationState = 'acknowledged'
      if (isMint(exchange)) this.#recordMint(exchange)
    })
  }

  /** True if the scenario edited the lease store. It may then contain unobserved keys or lack observed ones. */
  get isStoreEdited(): boolean {
    const { gateway, database } = this.#world
    return database.hasManualEdits || gateway.host.files.hasManualEdits(`${gateway.env.GATEWAY_STATE_DIR}/mint`)
  }

  /** Returns the issued key that the request's headers present, if any. */
  findPresentedKey({ headers }: Exchange): IssuedKey | undefined {
    const [token, keyId = ''] = /hfgw_(\w+)\.\S+/.exec(`${headers.authorization} ${headers['x-api-key']}`) ?? []
    const key = this.byId.get(keyId)
    return key?.token === token ? key : undefined
  }

  /** Derives what the key allows from the request, to detect a gateway that binds something else. */
  #recordMint(exchange: Exchange): void {
    const response = parseJsonFields(exchange.response) as Partial<MintV2Response & Pick<MintV1Response, 'account_id'>>
    const { key_id, token, expires_at, decision } = response
    if (!key_id || !token || this.byId.has(key_id)) return
    const request = parseJsonFields(exchange.request) as Partial<MintV3Input & MintV1Input>
    const { account_pool: pool, fallback_models = [], additional_models = [] } = request
    const fallbackModel = fallback_models.find((candidate) => candidate.trim() === decision?.effective_model)
    const model = decision ? normalizeName(fallbackModel ?? String(request.effective_model)) : null
    const boundProvider = model?.startsWith('glm') ? 'zai-harness' : 'anthropic'
    const canFailOver = Boolean(request.fallback_on?.length)
    const accountId = String(decision?.account_id ?? response.account_id)
    this.byId.set(key_id, {
      keyId: key_id,
      token,
      provider: decision ? boundProvider : String(request.provider_binding),
      model,
      additionalModels: additional_models.map(normalizeName),
      repo: request.repo ?? null,
      accountIds: canFailOver ? (pool ?? null) : [accountId].filter((id) => pool?.includes(id) ?? true),
      canFailOver,
      expiresAtMs: Date.parse(expires_at ?? ''),
      revocationState: 'never',
    })
  }
}
