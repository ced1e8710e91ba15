import { normalizeName } from '../../protocol/text.ts'
import { CODEX_ALIAS, expandAlias, stripContextSuffix } from '../spawn/aliases.ts'
import { createOptionEditor, createProgramMatcher } from './argv.ts'
import type { Harness } from './harness.ts'

const MODEL_OPTION = { long: '--model', short: '-m' }
const CONFIG_OPTION = { long: '--config', short: '-c' }
const LOCAL_PROVIDER_OPTIONS = ['--oss', '--local-provider']
const BYPASS_OPTIONS = [...LOCAL_PROVIDER_OPTIONS, '--cloud', '--remote']
const OVERRIDE_PATTERN = /^\s*(\w+)\s*=\s*["']?([^"']*)["']?\s*$/

// Constant, because `codex resume` lists only the sessions of the current provider.
const PROVIDER_ID = 'hfroute_gateway'
const KEY_VARIABLE = 'HFROUTE_GATEWAY_KEY'

const matchesProgram = createProgramMatcher('codex')
const { appendOptions, extractOption, findOption, getOption, setOption } = createOptionEditor(matchesProgram)

/** Returns the value of the last `--config key=…`, or `''`. */
const getOverride = (argv: readonly string[], key: string): string =>
  extractOption(argv, CONFIG_OPTION)
    .values.map((override) => OVERRIDE_PATTERN.exec(override))
    .findLast((match) => match?.[1] === key)?.[2] ?? ''

const getRequestedModel = (argv: readonly string[]): string =>
  getOption(argv, MODEL_OPTION) || getOverride(argv, 'model')

/** A JSON string is also a TOML string. */
const formatString = (text: string): string => JSON.stringify(text)

const toConfigOptions = (overrides: string[]): string[] => overrides.flatMap((override) => ['-c', override])

export const codexHarness: Harness = {
  apis: ['openai-responses'],
  matchesProgram,
  getRequestedModel,

  setRequestedModel(argv, requestedModel) {
    const model = stripContextSuffix(requestedModel)
    if (getOption(argv, MODEL_OPTION)) return setOption(argv, MODEL_OPTION, model)
    // Some subcommands, such as `review`, have no `--model`.
    return appendOptions(argv, toConfigOptions([`model=${formatString(model)}`]))
  },

  expandModel: (model, _env, aliases) =>
    expandAlias(['', 'default'].includes(normalizeName(model)) ? CODEX_ALIAS : model, aliases),
  canResolveModel: (model, concreteModel) => model === concreteModel,
  getExpectedModel: (argv, _env, aliases) => getRequestedModel(argv) || expandAlias(CODEX_ALIAS, aliases),
  getDirectProvider: (argv) =>
    findOption(argv, LOCAL_PROVIDER_OPTIONS) ? 'local' : getOverride(argv, 'model_provider') || 'openai',
  findBypassOption: (argv) => findOption(argv, BYPASS_OPTIONS),

  buildLaunchConfig({ argv, baseUrl, token, binding }) {
    const providerFields = `name="hfroute",base_url=${formatString(`${baseUrl}/v1`)},env_key="${KEY_VARIABLE}"`
    const gatewayOverrides = [
      `model_provider="${PROVIDER_ID}"`,
      `model_providers.${PROVIDER_ID}={${providerFields},supports_websockets=false}`,
      // Hides the key from shell commands. Setting `exclude` instead would replace the user's own list.
      `shell_environment_policy.set.${KEY_VARIABLE}=""`,
      'features.unbounded_connection_retries=false',
    ]
    const bindingOverrides = binding && [
      `review_model=${formatString(binding.model)}`,
      'service_tier="default"',
      'features.multi_agent_v2.expose_spawn_agent_model_overrides=false',
    ]
    // The last override of a key wins, and overrides after a subcommand replace those before it, so all go at the end.
    const { rest, values: userOverrides } = extractOption(argv, CONFIG_OPTION)
    const overrides = [...userOverrides, ...gatewayOverrides, ...(bindingOverrides ?? [])]
    return { argv: appendOptions(rest, toConfigOptions(overrides)), env: { [KEY_VARIABLE]: token } }
  },
}
