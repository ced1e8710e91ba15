import assert from 'node:assert/strict'
import { CONTROL_TOKEN, GATEWAY_URL, scenario, UPSTREAM_URLS } from '../../world/index.ts'
import { observeSpawn } from './_support.ts'

const NON_SECRET_ENV = {
  HOME: '/home/bot',
  GH_TOKEN: 'for-its-work',
  HTTPS_PROXY: 'http://proxy:3128',
  ANTHROPIC_BETAS: 'a',
}
const GATEWAY_SECRET_ENV = {
  GATEWAY_ANTHROPIC_API_KEY: 'secret',
  GATEWAY_DATABASE_URL: 'secret',
  A_COPY: `Bearer ${CONTROL_TOKEN}`,
}
const PROVIDER_ENV = Object.fromEntries(
  [
    ...['ANTHROPIC_API_KEY', 'ANTHROPIC_CUSTOM_HEADERS', 'ANTHROPIC_PROFILE', 'ANTHROPIC_FOUNDRY_API_KEY'],
    ...['BEDROCK', 'VERTEX', 'FOUNDRY', 'MANTLE', 'ANTHROPIC_AWS', 'GATEWAY'].map((name) => `CLAUDE_CODE_USE_${name}`),
    ...['CLAUDE_CODE_OAUTH_TOKEN', 'AWS_BEARER_TOKEN_BEDROCK', 'ZAI_API_KEY', 'ZAI_CODING_PLAN_KEY'],
    ...['CLAUDE_CODE_SESSIONS_OAUTH_TOKEN', 'CLAUDE_BRIDGE_OAUTH_TOKEN', 'CLAUDE_CODE_SESSION_ACCESS_TOKEN'],
    ...['OPENROUTER_API_KEY', 'MOONSHOT_API_KEY', 'KIMI_API_KEY', 'OPENAI_API_KEY', 'GEMINI_API_KEY'],
  ].map((name) => [name, 'ambient']),
)
const PINNED_MODEL_ENV = {
  ANTHROPIC_MODEL: 'claude-opus-5-6',
  ANTHROPIC_DEFAULT_OPUS_MODEL: 'claude-opus-5-6',
  ANTHROPIC_DEFAULT_SONNET_MODEL: 'claude-opus-5-6',
  ANTHROPIC_DEFAULT_HAIKU_MODEL: 'claude-opus-5-6',
  ANTHROPIC_DEFAULT_FABLE_MODEL: 'claude-opus-5-6',
  ANTHROPIC_SMALL_FAST_MODEL: 'claude-opus-5-6',
  CLAUDE_CODE_SUBAGENT_MODEL: 'claude-opus-5-6',
  CLAUDE_CODE_SUBAGENT_MODEL_FORCE: '1',
  CLAUDE_CODE_DISABLE_LEGACY_MODEL_REMAP: '1',
  CLAUDE_CODE_DISABLE_ADVISOR_TOOL: '1',
  CLAUDE_CODE_DISABLE_REFUSAL_FALLBACK: '1',
}

export default scenario({
  guarantee:
    'No child inherits an hfroute token, and a gateway-routed child inherits no provider credential or provider selector.',
  adr: ['0141 D2'],
  seeds: 1,
  async run(world) {
    const { factory, choose } = world
    const route = choose.each('route', ['direct', 'z.ai', 'unbound', 'bound'])
    const zaiUrlEnv = { HYDRAFLOW_ZAI_HARNESS_BASE_URL: UPSTREAM_URLS['zai-harness'] }
    factory.env = {
      ...factory.env,
      ...NON_SECRET_ENV,
      ...GATEWAY_SECRET_ENV,
      ...PROVIDER_ENV,
      ...zaiUrlEnv,
      NO_PROXY: 'intranet',
    }
    factory.configure({ gateway_fleet_ratchet_enabled: route !== 'direct' })
    if (route === 'bound') await factory.arm()

    const { env } = (await observeSpawn(world, 'agentic', { provider: route === 'z.ai' ? 'zai' : undefined })).observed

    const gatewayEnv = {
      ANTHROPIC_BASE_URL: GATEWAY_URL,
      ANTHROPIC_AUTH_TOKEN: 'a key',
      CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST: '1',
      NO_PROXY: 'intranet,gateway',
      no_proxy: 'intranet,gateway',
    }
    const expected = {
      direct: { ...PROVIDER_ENV, ...zaiUrlEnv, ANTHROPIC_AUTH_TOKEN: undefined },
      'z.ai': {
        ANTHROPIC_BASE_URL: UPSTREAM_URLS['zai-harness'],
        ANTHROPIC_AUTH_TOKEN: 'ambient',
        CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST: '1',
      },
      unbound: gatewayEnv,
      bound: { ...gatewayEnv, ...PINNED_MODEL_ENV },
    }[route]
    assert.deepEqual(env, { PATH: '/usr/bin', ...NON_SECRET_ENV, NO_PROXY: 'intranet', ...expected })
  },
})
