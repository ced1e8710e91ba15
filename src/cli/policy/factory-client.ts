import { isIPv6 } from 'node:net'
import { createApiError } from '../../factory/api/errors.ts'
import type { ErrorResponse, HealthResponse, MutationResponse } from '../../factory/api/wire.ts'
import { getOperatorToken, isLoopback } from '../../factory/api/write-gate.ts'
import { omitDefaults } from '../../factory/policy/defaults.ts'
import { MAX_MUTATION_BYTES, type MutationRequest } from '../../factory/workspace/mutation.ts'
import { type HttpRequestOptions, sendHttpRequest } from '../../io/http-client.ts'
import { Failure, getErrorCode } from '../../protocol/failure.ts'
import { type Target, toFailure } from './target.ts'

const HEALTH_TIMEOUT_MS = 5000
const WRITE_TIMEOUT_MS = 120_000

/** Serializes a mutation without default values, so that more policies fit in `MAX_MUTATION_BYTES`. */
export function encodeMutation({ policy, policies, ...rest }: MutationRequest): string {
  const body = JSON.stringify({
    ...rest,
    policy: policy && omitDefaults(policy),
    policies: policies?.map(omitDefaults),
  })
  const sizeBytes = Buffer.byteLength(body)
  if (sizeBytes <= MAX_MUTATION_BYTES) return body
  const detail = `the changed policies total ${Math.ceil(sizeBytes / 1024)} KB, and the limit per write is ${MAX_MUTATION_BYTES / 1024} KB`
  throw toFailure({ code: 'request-too-large', detail, hint: 'split the file, and apply each part' })
}

/**
 * Verifies that the factory serves `target.dataRoot` and accepts writes, before the operator token is sent. Returns a
 * function that posts a mutation.
 */
export async function connectToFactory(target: Target, urlOverride: string | undefined) {
  const { origin } = resolveFactoryUrl(target, urlOverride)
  const requestJson = async (path: string, request: Omit<HttpRequestOptions, 'url'>) => {
    const { text } = await sendHttpRequest(target.ports, { ...request, url: new URL(path, origin) })
    return JSON.parse(text)
  }

  const health: Partial<HealthResponse & ErrorResponse> | null = await requestJson('/healthz', {
    method: 'GET',
    timeoutMs: HEALTH_TIMEOUT_MS,
  }).catch((error: unknown) => {
    if (error instanceof SyntaxError) return null
    const cause = `nothing was saved, since no factory answers at ${origin} (${getErrorCode(error)})`
    throw new Failure('refused', cause, 'start `hfroute factory` on the same data root')
  })
  if (health?.code === 'settings-invalid') throw toFailure(health as ErrorResponse)
  if (!health?.write_gate)
    throw new Failure('refused', `the server at ${origin} is not a factory`, 'check dashboard_port in hfroute.json')
  if (health.write_gate !== 'enabled') throw toFailure(createApiError(health.write_gate).body)
  const dataRoot = await target.ports.disk.realPath(target.dataRoot)
  if (health.data_root !== dataRoot) {
    const cause = `nothing was saved, since the factory at ${origin} serves ${health.data_root}, not ${dataRoot}`
    throw new Failure('refused', cause, 'check --data-root, and give each data root its own dashboard_port')
  }
  const token = getOperatorToken(process.env)
  if (!token)
    throw new Failure('usage', 'HYDRAFLOW_OPERATOR_TOKEN is not set', 'export the token that the factory started with')

  return async (body: string): Promise<MutationResponse | ErrorResponse> => {
    const response = await requestJson(
      `/api/gateway/policies/mutations?brief=1&${target.repo ? `repo=${encodeURIComponent(target.repo.name)}` : 'scope=host'}`,
      {
        method: 'POST',
        headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json' },
        body,
        timeoutMs: WRITE_TIMEOUT_MS,
      },
    ).catch((error: unknown) => {
      const cause = `the factory's response was lost (${getErrorCode(error)}), so the edit may or may not be saved`
      throw new Failure('refused', cause, 'check `hfroute policy history` before retrying')
    })
    if (response.code === 'unauthenticated-operator')
      return { ...response, hint: 'export the HYDRAFLOW_OPERATOR_TOKEN that the factory started with' }
    return response
  }
}

/** Requires a loopback URL: a factory accepts writes only on loopback, so the token must not leave the host. */
function resolveFactoryUrl({ settings }: Target, urlOverride: string | undefined): URL {
  if (urlOverride !== undefined) {
    if (/^http:\/\//.test(urlOverride) && URL.canParse(urlOverride) && isLoopback(new URL(urlOverride).hostname))
      return new URL(urlOverride)
    throw new Failure('usage', '--factory-url is not a loopback HTTP URL', 'give one such as http://127.0.0.1:5555')
  }
  const { dashboard_host: host, dashboard_port: port } = settings
  if (!isLoopback(host)) throw toFailure(createApiError('dashboard-not-loopback').body)
  if (port === 0)
    throw new Failure('usage', "dashboard_port is 0, so the factory's port is not known", 'add --factory-url')
  return new URL(`http://${isIPv6(host) ? `[${host}]` : host}:${port}`)
}
