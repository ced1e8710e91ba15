import type { Dispatcher } from 'undici'
import type { Network } from '../../ports.ts'
import type { Account } from '../../protocol/account.ts'
import type { GatewaySettings } from '../settings.ts'
import type { UpstreamTarget } from './types.ts'

/**
 * Shorter than any provider's keep-alive timeout, so that no request is sent on a connection that the provider is
 * closing.
 */
const KEEP_ALIVE_TIMEOUT_MS = 4000

export function openUpstreamDispatcher(network: Network, settings: GatewaySettings): Promise<Dispatcher> {
  // Zero disables undici's default timeouts of five minutes, which would abort extended thinking.
  const idleTimeoutMs = settings.upstreamTimeoutSeconds * 1000
  return network.createUpstreamDispatcher({
    env: settings.proxyEnv,
    agent: {
      allowH2: false,
      headersTimeout: idleTimeoutMs,
      bodyTimeout: idleTimeoutMs,
      keepAliveTimeout: KEEP_ALIVE_TIMEOUT_MS,
      keepAliveMaxTimeout: KEEP_ALIVE_TIMEOUT_MS,
    },
  })
}

export function toUpstreamTarget({ base_url, auth, headers }: Account, apiKey: string): UpstreamTarget {
  const { origin, pathname } = new URL(base_url)
  const credential = auth === 'bearer' ? ['authorization', `Bearer ${apiKey}`] : ['x-api-key', apiKey]
  return {
    origin,
    basePath: pathname.replace(/\/+$/, ''),
    gatewayHeaders: [...credential, ...Object.entries(headers).flat(), 'accept-encoding', 'identity'],
    overriddenHeaderNames: Object.keys(headers).map((name) => name.toLowerCase()),
  }
}
