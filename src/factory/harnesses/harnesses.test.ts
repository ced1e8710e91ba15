import { describe, expect, test } from 'vitest'
import { DEFAULT_MODEL_ALIASES } from '../settings/schema.ts'
import { getHarness, getHarnessName, HARNESS_NAMES } from './registry.ts'

const TOKEN = 'hfgw_secret'
const LAUNCH = {
  env: {},
  aliases: DEFAULT_MODEL_ALIASES,
  baseUrl: 'http://gw',
  token: TOKEN,
  spawnId: '01A',
  binding: null,
}

describe.each(HARNESS_NAMES)('%s', (name) => {
  const harness = getHarness({ argv: [], harness: name })

  test.each([[name], [name, 'run', '--', '--model', 'a/b'], ['sudo', '-u', name, '--', name, '--model=a/b', 'hi']])(
    'a model that is set on %s %s is read back',
    (...argv) => expect(harness.getRequestedModel(harness.setRequestedModel(argv, 'org/new'))).toBe('org/new'),
  )

  test.each(harness.apis)('on %s, the token is in the environment and not in an argument', (api) => {
    const { argv, env } = harness.buildLaunchConfig({ ...LAUNCH, argv: [name], api })
    expect(argv.join()).not.toContain(TOKEN)
    expect(Object.values(env)).toContain(TOKEN)
  })
})

test.each([
  ['/usr/bin/codex exec -m a', 'codex', 'a'],
  ['codex -ma exec', 'codex', 'a'],
  ['codex exec -m=a', 'codex', 'a'],
  ['codex -c model="a" exec --config=model=b', 'codex', 'b'],
  ['codex -m a -c model=b -c review_model=c', 'codex', 'a'],
  ['codex exec -- -m a', 'codex', ''],
  ['opencode.exe run -m openrouter/org/a', 'opencode', 'org/a'],
  ['opencode run --model a', 'opencode', 'a'],
  ['python -m agent', 'generic', ''],
])('%s is %s, and requests "%s"', (commandLine, name, model) => {
  const argv = commandLine.split(' ')
  expect([getHarnessName({ argv }), getHarness({ argv }).getRequestedModel(argv)]).toEqual([name, model])
})

test("Codex's overrides follow the user's, and a wrapper's own options stay", () => {
  const argv = 'docker run -m 2g -c 512 image codex -c model_provider=other exec -- hi'.split(' ')
  const harness = getHarness({ argv, harness: 'codex' })
  expect(harness.getRequestedModel(argv)).toBe('')
  expect(harness.buildLaunchConfig({ ...LAUNCH, argv }).argv.join(' ')).toMatch(
    /^docker run -m 2g -c 512 image codex exec -c model_provider=other -c model_provider="hfroute_gateway" .* -- hi$/,
  )
})

test('an inherited opencode configuration is kept, except for its providers', () => {
  const OPENCODE_CONFIG_CONTENT = '{"permission": {"bash": "deny"}, /* note */ "provider": {"other": {}},}'
  const argv = ['opencode', 'run']
  const launch = { ...LAUNCH, argv, api: 'openai-chat', env: { OPENCODE_CONFIG_CONTENT } }
  const config = JSON.parse(getHarness({ argv }).buildLaunchConfig(launch).env.OPENCODE_CONFIG_CONTENT)
  expect([config.permission, Object.keys(config.provider)]).toEqual([{ bash: 'deny' }, ['hfroute-01a']])
})
