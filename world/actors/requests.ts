import type { ApiName } from '../../src/protocol/api.ts'
import type { MintV1Input, MintV2Input } from '../../src/protocol/mint.ts'
import { getProviderForModel } from '../../src/protocol/model.ts'
import { toRepositorySlug } from '../../src/protocol/repo.ts'
import { PROMPT } from './secrets.ts'

/** The repository that the simulated factory is initially configured with. */
export const REPO = 'acme/project-x'
/** The default model of requests. It is in the price table. */
export const MODEL = 'claude-sonnet-4-6'

const WORKER_FIELDS = {
  principal_kind: 'role',
  principal_id: 'implementer',
  repo_slug: toRepositorySlug(REPO),
  repo_class: 'client',
  ttl_seconds: 3660,
} as const

/** Builds a valid v2 mint request. */
export const buildMintRequest = (id: string, overrides: Partial<MintV2Input> = {}): MintV2Input => ({
  ...WORKER_FIELDS,
  mint_attempt_id: id,
  dispatch_id: 'dispatch-1',
  repo: REPO,
  request_face: 'agentic',
  requirement_kind: 'capability',
  requirement_value: 'balanced',
  effective_model: MODEL,
  route_decision_id: 'dec_1',
  ...overrides,
})

/** Builds a valid v1 mint request. */
export const buildUnboundMintRequest = (overrides: Partial<MintV1Input> = {}): MintV1Input => ({
  ...WORKER_FIELDS,
  provider_binding: 'anthropic',
  ...overrides,
})

export const buildMessageBody = (model = MODEL, overrides: object = {}) => ({
  model,
  max_tokens: 1024,
  messages: [{ role: 'user', content: PROMPT }],
  ...overrides,
})

/** The default model of requests on the OpenAI APIs. It is in the price table. */
export const OPENAI_MODEL = 'gpt-6.2-sol'

export const API_PATHS: Record<ApiName, string> = {
  'anthropic-messages': '/v1/messages',
  'openai-responses': '/v1/responses',
  'openai-chat': '/v1/chat/completions',
}

/** Returns the path and body of a request on `api`. `overrides` replaces top-level fields of the body. */
export function buildApiRequest(api: ApiName, model: string, overrides: object = {}) {
  const body =
    api === 'openai-responses'
      ? { model, max_output_tokens: 1024, input: PROMPT, ...overrides }
      : buildMessageBody(model, overrides)
  return { path: API_PATHS[api], body }
}

/** Builds a policy for `REPO` that routes `balanced` spawns (those that request no model) to `model`. */
export const buildPinPolicy = (id: string, model: string, match: object = {}, overrides: object = {}) => ({
  id,
  match: { repo_ids: [REPO], ...match },
  action: {
    provider_lock: getProviderForModel(model),
    requirement_map: [{ requirement: { kind: 'capability', value: 'balanced' }, effective_model: model }],
  },
  ...overrides,
})
