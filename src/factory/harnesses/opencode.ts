import { parseJsonObject } from '../../io/document/document.ts'
import type { ApiName } from '../../protocol/api.ts'
import { expandAlias, stripContextSuffix } from '../spawn/aliases.ts'
import { createOptionEditor, createProgramMatcher } from './argv.ts'
import type { Harness, ModelAliases } from './harness.ts'

const MODEL_OPTION = { long: '--model', short: '-m' }
const CONFIG_VARIABLE = 'OPENCODE_CONFIG_CONTENT'

/** The package that speaks each API. All are built into opencode. */
const SDK_PACKAGES: Record<ApiName, string> = {
  'anthropic-messages': '@ai-sdk/anthropic',
  'openai-responses': '@ai-sdk/openai',
  'openai-chat': '@ai-sdk/openai-compatible',
}

const matchesProgram = createProgramMatcher('opencode')
const { findOption, getOption, setOption } = createOptionEditor(matchesProgram)

/** opencode writes a model as `provider/model`, and the model id may contain further slashes. */
const getRequestedModel = (argv: readonly string[]): string => getOption(argv, MODEL_OPTION).replace(/^[^/]*\//, '')

const expandModel = (model: string, aliases: ModelAliases): string => expandAlias(model || 'default', aliases)

export const opencodeHarness: Harness = {
  apis: ['anthropic-messages', 'openai-responses', 'openai-chat'],
  matchesProgram,
  getRequestedModel,
  // `buildLaunchConfig` replaces the provider.
  setRequestedModel: (argv, model) => setOption(argv, MODEL_OPTION, `hfroute/${stripContextSuffix(model)}`),
  expandModel: (model, _env, aliases) => expandModel(model, aliases),
  canResolveModel: (model, concreteModel) => model === concreteModel,
  getExpectedModel: (argv) => getRequestedModel(argv) || null,
  getDirectProvider: (argv) => /^([^/]+)\//.exec(getOption(argv, MODEL_OPTION))?.[1] ?? 'unknown',
  findBypassOption: (argv) => findOption(argv, ['--attach']),

  buildLaunchConfig({ argv, env, aliases, baseUrl, token, api, binding, spawnId }) {
    // A project's opencode.json is merged into this configuration, and can read variables by name. It can address
    // neither the provider nor the key, because their names are unique to the spawn.
    const [providerId, keyVariable] = [`hfroute-${spawnId.toLowerCase()}`, `HFROUTE_GATEWAY_KEY_${spawnId}`]
    const model = binding?.model ?? expandModel(getRequestedModel(argv), aliases)
    const models = Object.fromEntries([model, ...(binding?.additionalModels ?? [])].map((id) => [id, {}]))
    const options = { baseURL: `${baseUrl}/v1`, apiKey: `{env:${keyVariable}}` }
    const inheritedText = env[CONFIG_VARIABLE]?.trim() || '{}'
    const config = {
      ...(parseJsonObject(CONFIG_VARIABLE, inheritedText, '{"permission": {}}').value as object),
      enabled_providers: [providerId],
      provider: { [providerId]: { npm: SDK_PACKAGES[api], models, options } },
      model: `${providerId}/${model}`,
      small_model: `${providerId}/${model}`,
      // `auto` would upload the conversation.
      share: 'manual',
    }
    return {
      argv: setOption(argv, MODEL_OPTION, config.model),
      env: { [CONFIG_VARIABLE]: JSON.stringify(config), [keyVariable]: token },
    }
  },
}
