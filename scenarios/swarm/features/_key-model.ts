import type { Key } from '../../../world/index.ts'
import type { Swarm } from '../_swarm.ts'

export const MODELS = ['claude-sonnet-4-6', 'glm-5.3'] as const
export type Model = (typeof MODELS)[number]

export interface KeyState {
  expiresAtMs: number
  revocation: 'never' | 'requested' | 'acknowledged'
}

export interface TrackedKey extends Key, KeyState {
  /** For an unbound key, a model of its provider. */
  model: Model
  isBound: boolean
}

/** `either` means that the state changed during the call, or that a fault made it unknown. */
export type Liveness = 'live' | 'dead' | 'either'

/**
 * Call when a request to the gateway starts.
 * @returns A function that, after the response, returns whether a record that expires at `expiresAtMs` was live.
 */
export function beginExpiryCheck(swarm: Swarm): (expiresAtMs: number) => Liveness {
  const { host } = swarm.world.gateway
  const startMs = host.nowMs()
  return (expiresAtMs) => {
    if (swarm.hasClockJumped) return 'either'
    if (startMs >= expiresAtMs) return 'dead'
    // `Date.now` is the world's clock, which runs while that of `host` is paused.
    return Date.now() < expiresAtMs ? 'live' : 'either'
  }
}

/** Like `beginExpiryCheck`, for one of `keys`, which may also be revoked. */
export function beginKeyCheck(swarm: Swarm, keys: readonly KeyState[]): (key: KeyState) => Liveness {
  const checkExpiry = beginExpiryCheck(swarm)
  const revokedKeys = keys.filter(({ revocation }) => revocation === 'acknowledged')
  return (key) => {
    if (revokedKeys.includes(key)) return 'dead'
    const liveness = checkExpiry(key.expiresAtMs)
    return liveness === 'live' && key.revocation !== 'never' ? 'either' : liveness
  }
}
