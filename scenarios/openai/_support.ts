import type { MintV3Input } from '../../src/protocol/mint.ts'
import { OPENAI_MODEL, type World } from '../../world/index.ts'

export const OPENAI_APIS = ['openai-responses', 'openai-chat'] as const
export type OpenAiApi = (typeof OPENAI_APIS)[number]

/** 1,200 input tokens at $2, 300 cache reads at $0.10, 50 cache writes at $2.50 and 340 output tokens at $10. */
export const OPENAI_COST_USD = 0.005955

/** Configures the accounts `first` and `second`, and mints a key that is bound to `OPENAI_MODEL` on `api`. */
export function mintOpenAiKey({ accounts }: World, api: OpenAiApi, overrides: Partial<MintV3Input> = {}) {
  if (accounts.versions.length === 0) accounts.configure(['first', 'second'].map((id) => ({ id, provider: 'openai' })))
  return accounts.mintKey({ api, effective_model: OPENAI_MODEL, ...overrides })
}
