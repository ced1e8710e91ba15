import type { ApiName } from '../../protocol/api.ts'
import { anthropicMessagesApi } from './anthropic-messages.ts'
import type { Api, Endpoint } from './api.ts'
import { openAiChatApi } from './openai-chat.ts'
import { openAiResponsesApi } from './openai-responses.ts'

export const APIS: Record<ApiName, Api> = {
  'anthropic-messages': anthropicMessagesApi,
  'openai-responses': openAiResponsesApi,
  'openai-chat': openAiChatApi,
}

export interface EndpointMatch {
  api: Api
  endpoint: Endpoint
}

const MATCHES_BY_PATH = new Map(
  Object.values(APIS).flatMap((api) => Array.from(api.endpoints, ([path, endpoint]) => [path, { api, endpoint }])),
)

/**
 * Returns the API and endpoint of `path`, or the `other` endpoint of `defaultApi`.
 * @param path Undecoded, as the upstream receives it. Trailing slashes are ignored.
 */
export function matchEndpoint(path: string, defaultApi: ApiName): EndpointMatch {
  let end = path.length
  while (path[end - 1] === '/') end--
  return MATCHES_BY_PATH.get(path.slice(0, end)) ?? { api: APIS[defaultApi], endpoint: 'other' }
}
