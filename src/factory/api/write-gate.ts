import { BlockList, isIP } from 'node:net'
import type { Env } from '../../ports.ts'
import { redactText } from '../../protocol/secrets.ts'
import { normalizeName, truncateCodePoints } from '../../protocol/text.ts'
import type { RepoSettings, Settings } from '../settings/settings.ts'
import type { WriteGate } from './wire.ts'

const MAX_ACTOR_LENGTH = 64

const LOOPBACK_ADDRESSES = new BlockList()
LOOPBACK_ADDRESSES.addSubnet('127.0.0.0', 8)
LOOPBACK_ADDRESSES.addAddress('::1', 'ipv6')

/** Checks `host` without a DNS lookup, because a domain's owner controls what it resolves to. */
export function isLoopback(host: string): boolean {
  const name = normalizeName(host).replace(/^\[(.*)\]$/, '$1')
  const family = isIP(name)
  if (family === 0) return name === 'localhost' || name === 'localhost.localdomain'
  return LOOPBACK_ADDRESSES.check(name, family === 4 ? 'ipv4' : 'ipv6')
}

export const isLoopbackHostHeader = (hostHeader: string | undefined): boolean =>
  isLoopback((hostHeader ?? '').replace(/:\d*$/, ''))

export const getOperatorToken = (env: Env): string | null => env.HYDRAFLOW_OPERATOR_TOKEN?.trim() || null

/** The actor recorded in the audit log. Read from `HYDRAFLOW_OPERATOR_ID`, never from the request or the token. */
export const getOperatorId = (env: Env): string =>
  truncateCodePoints(redactText(env.HYDRAFLOW_OPERATOR_ID?.trim() ?? ''), MAX_ACTOR_LENGTH) || 'operator'

/** Access-control inputs, fixed once the server is listening. */
export interface AccessConfig {
  boundToLoopback: boolean
  token: string | null
}

/** Returns whether writes are enabled, or why not. The setting in `repo` can disable writes but cannot enable them. */
export function getWriteGate(accessConfig: AccessConfig, settings: Settings, repo?: RepoSettings | null): WriteGate {
  if (!settings.gateway_policy_workspace_enabled || repo?.gateway_policy_workspace_enabled === false)
    return 'workspace-disabled'
  if (!accessConfig.boundToLoopback) return 'dashboard-not-loopback'
  return accessConfig.token === null ? 'no-operator-identity' : 'enabled'
}
