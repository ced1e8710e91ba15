import type { Env } from '../../ports.ts'
import { normalizeName } from '../../protocol/text.ts'
import { expandAlias, hasLongContext, LONG_CONTEXT_SUFFIX, stripContextSuffix } from '../spawn/aliases.ts'
import { createOptionEditor, createProgramMatcher } from './argv.ts'
import type { Harness, ModelAliases, ModelBinding } from './harness.ts'

const MODEL_OPTION = { long: '--model' }
const FALLBACK_MODEL_OPTION = { long: '--fallback-model' }

/** Maps each alias built into Claude Code to the tier in its `ANTHROPIC_DEFAULT_<tier>_MODEL` variable. */
const TIERS_BY_ALIAS = new Map([
  ['default', 'OPUS'],
  ['best', 'OPUS'],
  ['opus', 'OPUS'],
  ['sonnet', 'SONNET'],
  ['opusplan', 'SONNET'],
  ['haiku', 'HAIKU'],
  ['fable', 'FABLE'],
])

/** Each variable that selects a model, with the alias that applies if it is unset. The main model has none. */
const MODEL_VARIABLES: Record<string, string | null> = {
  ANTHROPIC_MODEL: null,
  ANTHROPIC_DEFAULT_OPUS_MODEL: 'opus',
  ANTHROPIC_DEFAULT_SONNET_MODEL: 'sonnet',
  ANTHROPIC_DEFAULT_HAIKU_MODEL: 'haiku',
  ANTHROPIC_DEFAULT_FABLE_MODEL: 'fable',
  ANTHROPIC_SMALL_FAST_MODEL: 'haiku',
}
/** Variables that select a model only if they are set. */
const OPTIONAL_MODEL_VARIABLES = [
  'CLAUDE_CODE_SUBAGENT_MODEL',
  'CLAUDE_CODE_WEB_SEARCH_MODEL',
  'CLAUDE_CODE_WORKFLOW_SUBAGENT_MODEL',
  'CLAUDE_CODE_AUTO_MODE_MODEL',
  'CLAUDE_CODE_BG_CLASSIFIER_MODEL',
]

const MODEL_PIN_FLAGS = {
  CLAUDE_CODE_DISABLE_LEGACY_MODEL_REMAP: '1',
  CLAUDE_CODE_DISABLE_ADVISOR_TOOL: '1',
  // Otherwise a classifier refusal is retried on another model.
  CLAUDE_CODE_DISABLE_REFUSAL_FALLBACK: '1',
}

const matchesProgram = createProgramMatcher('claude')
const { getOption, setOption } = createOptionEditor(matchesProgram)

function expandModel(model: string, env: Env, aliases: ModelAliases): string {
  const modelName = stripContextSuffix(model) || stripContextSuffix(env.ANTHROPIC_MODEL ?? '') || 'default'
  const alias = normalizeName(modelName)
  if (!Object.hasOwn(aliases, alias)) return expandAlias(modelName, aliases)
  const getInheritedModel = (tier = alias) =>
    stripContextSuffix(env[`ANTHROPIC_DEFAULT_${tier.toUpperCase()}_MODEL`] ?? '')
  return getInheritedModel() || getInheritedModel(TIERS_BY_ALIAS.get(alias)) || expandAlias(alias, aliases)
}

/** False if `model` is an alias defined only in the settings, which Claude Code would send verbatim. */
function canResolveModel(model: string, concreteModel: string): boolean {
  const name = normalizeName(stripContextSuffix(model))
  return name === '' || TIERS_BY_ALIAS.has(name) || name === normalizeName(concreteModel)
}

export const buildEndpointEnv = (baseUrl: string, token: string) => ({
  ANTHROPIC_BASE_URL: baseUrl,
  ANTHROPIC_AUTH_TOKEN: token,
  // Prevents a repository's settings file from redirecting the prompt and the key to another URL.
  CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST: '1',
})

/**
 * Variables that pin Claude Code, its subagents and its helpers to `binding.model`. A variable that would select one of
 * `binding.additionalModels` selects that model instead. Unless the model changed, a long-context suffix is kept.
 */
function buildModelPinEnv(env: Env, aliases: ModelAliases, binding: ModelBinding): Record<string, string> {
  const { model, modelChanged, additionalModels } = binding
  const getPinnedModel = (name: string, alias: string | null) => {
    const suffix = hasLongContext(env[name] ?? '') ? LONG_CONTEXT_SUFFIX : ''
    const unpinnedModel = alias && normalizeName(expandModel(env[name] || alias, env, aliases))
    const additionalModel = additionalModels.find((candidate) => normalizeName(candidate) === unpinnedModel)
    return additionalModel ? additionalModel + suffix : model + (modelChanged ? '' : suffix)
  }
  const inheritedVariables = OPTIONAL_MODEL_VARIABLES.filter((name) => env[name]).map((name) => [name, env[name]])
  const variables = [...Object.entries(MODEL_VARIABLES), ...inheritedVariables] as Array<[string, string | null]>
  return {
    ...(additionalModels.length === 0 && { CLAUDE_CODE_SUBAGENT_MODEL: model, CLAUDE_CODE_SUBAGENT_MODEL_FORCE: '1' }),
    ...Object.fromEntries(variables.map(([name, alias]) => [name, getPinnedModel(name, alias)])),
    ...MODEL_PIN_FLAGS,
  }
}

export const claudeCodeHarness: Harness = {
  apis: ['anthropic-messages'],
  readsAnthropicEnv: true,
  matchesProgram,
  getRequestedModel: (argv) => getOption(argv, MODEL_OPTION),
  setRequestedModel: (argv, model) => setOption(argv, MODEL_OPTION, model),
  expandModel,
  canResolveModel,
  getDirectProvider: () => 'anthropic',

  listSecondaryModels(argv) {
    const fallbackModels = getOption(argv, FALLBACK_MODEL_OPTION).split(',').filter(Boolean)
    const plansWithOpus = normalizeName(stripContextSuffix(getOption(argv, MODEL_OPTION))) === 'opusplan'
    return plansWithOpus ? ['opus', ...fallbackModels] : fallbackModels
  },

  getExpectedModel(argv, env, aliases) {
    const requestedModel = getOption(argv, MODEL_OPTION)
    const expandedModel = expandModel(requestedModel, env, aliases)
    return canResolveModel(requestedModel, expandedModel) ? expandedModel : stripContextSuffix(requestedModel)
  },

  buildLaunchConfig({ argv, env, aliases, baseUrl, token, binding }) {
    const pinEnv = binding && buildModelPinEnv(env, aliases, binding)
    return { argv, env: { ...buildEndpointEnv(baseUrl, token), ...pinEnv } }
  },
}
