import {
  type ControlRequest,
  createGatewayClient,
  describeGatewayError,
  type QueryParameters,
} from '../factory/gateway-client.ts'
import { readSettingsWithoutAccounts } from '../factory/settings/file.ts'
import { nodePorts } from '../node/ports.ts'
import { Failure } from '../protocol/failure.ts'
import { resolveDataRoot } from './options.ts'

export type ControlPlane = Awaited<ReturnType<typeof openControlPlane>>

/**
 * Returns a client for the gateway named in hfroute.json. Each method selects its token from the environment, resolves
 * to the response body, and throws a `Failure` with the gateway's explanation. `path` starts with `/control/`.
 */
export async function openControlPlane(flags: { dataRoot?: string }) {
  const ports = nodePorts()
  const settings = await readSettingsWithoutAccounts(ports.disk, resolveDataRoot(flags))
  const gateway = createGatewayClient({ baseUrl: settings.gateway_base_url, env: process.env, ports })

  async function sendRequest<Data>(request: ControlRequest): Promise<Data> {
    const response = await gateway.sendControlRequest<Data>(request)
    if (response.source_state === 'available') return response.data
    const { cause, hint } = describeGatewayError(response, gateway.baseUrl, request.access)
    const isUsageError =
      response.source_state === 'not-configured' ||
      (response.source_state === 'invalid' && response.code === 'invalid-request')
    throw new Failure(isUsageError ? 'usage' : 'refused', cause, hint)
  }

  return {
    settings,
    read: <Data>(path: string, query?: QueryParameters, timeoutMs?: number) =>
      sendRequest<Data>({ access: 'read', method: 'GET', path, query, timeoutMs }),
    /** An operator write, such as a budget or an account state. */
    write: <Data>(method: 'PUT' | 'POST' | 'DELETE', path: string, body?: object, query?: QueryParameters) =>
      sendRequest<Data>({ access: 'write', method, path, body, query }),
    revoke: <Data>(keyId: string, query?: QueryParameters) =>
      sendRequest<Data>({
        access: 'revoke',
        method: 'DELETE',
        path: `/control/v1/keys/${encodeURIComponent(keyId)}`,
        query,
      }),
  }
}
