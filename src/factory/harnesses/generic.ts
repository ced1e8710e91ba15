import { DEFAULT_API } from '../../protocol/api.ts'
import { stripContextSuffix } from '../spawn/aliases.ts'
import { claudeCodeHarness } from './claude-code.ts'
import type { Harness } from './harness.ts'

/**
 * Any other program. It may be a wrapper around Claude Code, so it has the same `--model` option and, on Anthropic's
 * API, the same variables. On an OpenAI API it gets the variables that OpenAI's SDKs read.
 */
export const genericHarness: Harness = {
  ...claudeCodeHarness,
  apis: ['anthropic-messages', 'openai-chat', 'openai-responses'],
  matchesProgram: () => false,
  getDirectProvider: (_argv, api = DEFAULT_API) => (api === DEFAULT_API ? 'anthropic' : 'openai'),

  getExpectedModel(argv, env, aliases) {
    const isKnown =
      stripContextSuffix(claudeCodeHarness.getRequestedModel(argv)) || argv.some(claudeCodeHarness.matchesProgram)
    return isKnown ? claudeCodeHarness.getExpectedModel(argv, env, aliases) : null
  },

  buildLaunchConfig(launch) {
    if (launch.api === 'anthropic-messages') return claudeCodeHarness.buildLaunchConfig(launch)
    const { argv, baseUrl, token, binding } = launch
    const isModelMissing = binding && claudeCodeHarness.getRequestedModel(argv) !== binding.model
    return {
      argv: isModelMissing ? claudeCodeHarness.setRequestedModel(argv, binding.model) : argv,
      env: { OPENAI_BASE_URL: `${baseUrl}/v1`, OPENAI_API_KEY: token },
    }
  },
}
