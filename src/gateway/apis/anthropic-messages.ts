import { AnthropicSummary } from './anthropic-summary.ts'
import { type Api, DEFAULT_MAX_OUTPUT_TOKENS, isEnabled, parseOutputLimit } from './api.ts'
import { compileBodySchema } from './body-schema.ts'

/** A `tool_addition` block is either a content block, or an entry in a compaction block's `tool_changes`. */
const TOOL_ADDITION_PATHS = ['system', 'messages.content', 'messages.content.tool_changes']

export const anthropicMessagesApi: Api = {
  name: 'anthropic-messages',
  basePathPrefix: '',
  endpoints: new Map([
    ['/v1/messages', 'generation'],
    ['/v1/messages/count_tokens', 'token-count'],
  ]),
  bodySchema: compileBodySchema({
    models: ['tools.model', 'fallbacks.model', ...TOOL_ADDITION_PATHS.map((path) => `${path}.tool.definition.model`)],
    shorthandModels: ['fallbacks'],
    fields: ['stream', 'max_tokens', 'speed', 'fallbacks', 'billing_policy', 'thread'],
  }),

  getRequestOptions(fields) {
    // Each entry of `fallbacks` may have its own `max_tokens` and `speed`.
    const hasFallbacks = isEnabled(fields.get('fallbacks')?.value)
    const outputLimit = parseOutputLimit(fields.get('max_tokens')?.value)
    return {
      isStreaming: fields.get('stream')?.value === true,
      maxOutputTokens: hasFallbacks ? Math.max(outputLimit, DEFAULT_MAX_OUTPUT_TOKENS) : outputLimit,
      mode: fields.get('speed')?.value === 'fast' ? 'fast' : null,
      implicitMode: hasFallbacks ? 'fast' : null,
      unsupportedField: isEnabled(fields.get('billing_policy')?.value) ? 'billing_policy' : null,
      isPinnedToAccount: isEnabled(fields.get('thread')?.value),
      usageEdit: null,
    }
  },

  createResponseSummary: () => new AnthropicSummary(),
  formatError: ({ type, code, message }) => ({
    type: 'error',
    error: { type, message, details: { error_code: code } },
  }),
}
