import { timingSafeEqual } from 'node:crypto'
import type { Entropy } from '../ports.ts'
import { computeSha256Hex } from './canonical.ts'

/** The gateway rejects a shorter configured token, which could also occur in an unrelated value. */
export const MIN_TOKEN_LENGTH = 32

const CROCKFORD_ALPHABET = '0123456789ABCDEFGHJKMNPQRSTVWXYZ'

export function generateUlid(nowMs: number, entropy: Entropy): string {
  let id = ''
  for (let rest = Math.floor(nowMs); id.length < 10; rest = Math.floor(rest / 32))
    id = CROCKFORD_ALPHABET[rest % 32] + id
  for (const byte of entropy.getRandomBytes(16)) id += CROCKFORD_ALPHABET[byte % 32]
  return id
}

export function decodeUlidTimeMs(ulid: string): number {
  let timeMs = 0
  for (let index = 0; index < 10; index++) timeMs = timeMs * 32 + CROCKFORD_ALPHABET.indexOf(ulid.charAt(index))
  return timeMs
}

const generateSecret = (entropy: Entropy): string => Buffer.from(entropy.getRandomBytes(32)).toString('base64url')

export const generateKeyToken = (keyId: string, entropy: Entropy): string => `hfgw_${keyId}.${generateSecret(entropy)}`
export const generateControlToken = (entropy: Entropy): string => `hfgwctl_${generateSecret(entropy)}`
export const generateOperatorToken = (entropy: Entropy): string => `hfop_${generateSecret(entropy)}`

/** Compares `presented` with `expected` in constant time. Hashing both first also hides their lengths. */
export const areSecretsEqual = (presented: string, expected: string): boolean =>
  timingSafeEqual(Buffer.from(computeSha256Hex(presented)), Buffer.from(computeSha256Hex(expected)))

/** Returns the Bearer token in an `Authorization` header, or null. */
export const parseBearerToken = (header: string | null | undefined): string | null =>
  /^bearer +(\S+) *$/i.exec(header ?? '')?.[1] ?? null
