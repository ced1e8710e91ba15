/** The provider APIs that the gateway can validate and meter. It never translates between them. */
export const API_NAMES = ['anthropic-messages', 'openai-responses', 'openai-chat'] as const
export type ApiName = (typeof API_NAMES)[number]

/** The API of a mint request, lease or ledger row that names none. */
export const DEFAULT_API = 'anthropic-messages' satisfies ApiName
