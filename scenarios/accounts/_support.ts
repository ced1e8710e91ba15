import { FAILOVER_CAUSES } from '../../src/protocol/account.ts'
import {
  buildErrorResponse,
  buildJsonResponse,
  buildMessageBody,
  getDefaultResponse,
  type Key,
  MODEL,
  type MockResponse,
  type World,
} from '../../world/index.ts'

export const ALL_CAUSES = { fallback_on: [...FAILOVER_CAUSES] }

/** The environment changes that remove the legacy accounts. */
const NO_LEGACY_ACCOUNTS = {
  GATEWAY_ANTHROPIC_BASE_URL: '',
  GATEWAY_ANTHROPIC_API_KEY: '',
  GATEWAY_ZAI_HARNESS_BASE_URL: '',
  GATEWAY_ZAI_HARNESS_API_KEY: '',
}

export const buildProviderError = (status: number, type: string, message = 'Failed.', headers = {}): MockResponse =>
  buildJsonResponse(status, buildErrorResponse(type, message), headers)

export const NO_CREDIT = buildProviderError(
  400,
  'invalid_request_error',
  'Your credit balance is too low to access the Anthropic API.',
)
export const RATE_LIMITED = buildProviderError(429, 'rate_limit_error')
export const OVERLOADED = buildProviderError(529, 'overloaded_error')

/**
 * Starts the gateway with only the accounts `inputs`. An account responds with its entry in the returned `responses`,
 * which the caller may change, or else normally.
 */
export async function startWithAccounts(world: World, inputs: Parameters<World['accounts']['configure']>[0]) {
  const { accounts, gateway, upstream } = world
  const responses: Record<string, MockResponse | undefined> = {}
  upstream.answerAll((request) => responses[request.accountId] ?? getDefaultResponse(request))
  accounts.configure(inputs)
  for (const replica of gateway.replicas) await replica.start(NO_LEGACY_ACCOUNTS)
  let requestCount = 0

  /** Sends a request with a unique body. Returns its status or error code, then the accounts that it reached. */
  async function traceRequest({ token }: Key, model = MODEL, replica = gateway): Promise<string> {
    const marker = `request-${++requestCount}.`
    const { status, json } = await replica.send(token, { body: buildMessageBody(model, { system: marker }) })
    const attempts = upstream.requests.filter(({ body }) => body.includes(marker))
    return [json?.detail ?? status, ...attempts.map(({ accountId }) => accountId)].join(' ')
  }

  return { responses, traceRequest }
}

/** Returns a second replica on PostgreSQL, and otherwise the gateway itself. */
export const getPeerReplica = ({ gateway, store }: World) => (store === 'postgres' ? gateway.addReplica() : gateway)
