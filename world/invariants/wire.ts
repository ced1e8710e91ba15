import { isGatewayHost } from '../actors/gateway.ts'
import { type Exchange, parseJsonFields } from '../network/exchange.ts'
import { getHostAccountId } from '../providers/mock-provider.ts'

export const isDataPlane = ({ to, url }: Exchange): boolean =>
  isGatewayHost(to) && !/^\/(?:control\/|healthz|metrics)/.test(url)

export const isMint = ({ to, url }: Exchange): boolean => isGatewayHost(to) && /^\/control\/v\d\/keys$/.test(url)

/** Returns the destination account's id if the exchange is an upstream request from the gateway. */
export const getUpstreamAccountId = ({ from, to }: Exchange): string | undefined =>
  isGatewayHost(from) ? getHostAccountId(to) : undefined

/** Returns the code of an error that the data plane generated, or null for a relayed response. */
export function getGatewayErrorCode({ status, response }: Exchange): string | null {
  if (Number(status) < 400) return null
  const { detail, error } = parseJsonFields(response) as { detail?: string; error?: { message?: unknown } }
  return detail && String(error?.message).startsWith(`${detail}: `) ? detail : null
}
