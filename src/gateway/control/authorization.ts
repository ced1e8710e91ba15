import { timingSafeEqual } from 'node:crypto'
import { computeSha256Hex } from '../../protocol/canonical.ts'
import { parseBearerToken } from '../../protocol/tokens.ts'
import type { GatewaySettings } from '../settings.ts'
import { ControlApiError } from './response.ts'

export type Permission = 'read' | 'mint' | 'revoke' | 'operate'

export interface Caller {
  /** The name in audit entries. */
  actor: string
  permissions: readonly Permission[]
}

const REQUIRED_TOKENS: Record<Permission, string> = {
  read: 'any gateway token',
  mint: 'GATEWAY_CONTROL_TOKEN',
  revoke: 'GATEWAY_CONTROL_TOKEN or GATEWAY_OPERATOR_TOKEN',
  operate: 'GATEWAY_OPERATOR_TOKEN',
}

// Comparing hashes hides the length of each token.
const hashToken = (token: string): Buffer => Buffer.from(computeSha256Hex(token))

/** Returns a function that identifies the caller from an `Authorization` header, or throws `unauthenticated`. */
export function createAuthenticator({ controlToken, operatorToken, readToken, operatorId }: GatewaySettings) {
  const credentials: Array<[token: string | null, caller: Caller]> = [
    [controlToken, { actor: 'control', permissions: ['read', 'mint', 'revoke'] }],
    [operatorToken, { actor: operatorId, permissions: ['read', 'revoke', 'operate'] }],
    [readToken, { actor: 'reader', permissions: ['read'] }],
  ]
  const callers = credentials.flatMap(([token, caller]) => (token ? [{ ...caller, tokenHash: hashToken(token) }] : []))

  return (authorizationHeader: string | undefined): Caller => {
    const presentedHash = hashToken(parseBearerToken(authorizationHeader) ?? '')
    const caller = callers.find(({ tokenHash }) => timingSafeEqual(presentedHash, tokenHash))
    if (caller) return caller
    const detail = 'the Authorization header must carry the control, operator or read token as a Bearer token'
    throw new ControlApiError('unauthenticated', detail, { 'www-authenticate': 'Bearer' })
  }
}

export function assertPermission({ permissions }: Caller, permission: Permission): void {
  if (!permissions.includes(permission))
    throw new ControlApiError('forbidden', `this route needs ${REQUIRED_TOKENS[permission]}`)
}
