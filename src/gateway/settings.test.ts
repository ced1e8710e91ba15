import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { createGovernedRepoMatcher, readGatewaySettings } from './settings.ts'

const VALID_ENV = {
  GATEWAY_CONTROL_TOKEN: 'c'.repeat(32),
  GATEWAY_ANTHROPIC_BASE_URL: 'https://provider.invalid/api/',
  GATEWAY_ANTHROPIC_API_KEY: 'key',
}
const readSettings = (overrides = {}) => readGatewaySettings({ ...VALID_ENV, ...overrides }, '/home/me')

test('the defaults', () => {
  expect(readSettings()).toMatchObject({
    host: '127.0.0.1',
    port: 8080,
    governedRepos: [],
    bodyCaptureRepos: [],
    stateDir: '/home/me/.hydraflow/gateway',
    ledgerPath: '/home/me/.hydraflow/gateway/requests.jsonl',
    bodyDir: '/home/me/.hydraflow/gateway/bodies',
    databaseUrl: null,
    maxKeyTtlSeconds: 86_400,
    bodyRetentionSeconds: 604_800,
    maxRequestBytes: 33_554_432,
    maxControlRequestBytes: 16_384,
    maxTrackedAttempts: 250_000,
  })
})

test('values from an environment file are normalized', () => {
  const settings = readSettings({
    GATEWAY_CONTROL_TOKEN: `${VALID_ENV.GATEWAY_CONTROL_TOKEN}\r`,
    GATEWAY_STATE_DIR: '~/state/',
    GATEWAY_HOST: '[::1]',
    GATEWAY_PORT: '',
    GATEWAY_GOVERNED_REPOS: ' a/b , c/d,',
    GATEWAY_SERVICE_HOST: 'set by an orchestrator',
  })
  expect(settings).toEqual({
    ...readSettings({ GATEWAY_STATE_DIR: '/home/me/state', GATEWAY_HOST: '::1', GATEWAY_GOVERNED_REPOS: 'a/b,c/d' }),
    getVariable: expect.any(Function),
  })
})

test.each(['acme/x.git', 'Acme/X', 'acme-x', 'acme-x.git', 'git@github.com:acme/x.git', 'https://github.com/Acme/x/'])(
  'the spelling %s names acme/x, in a repository list and in a mint',
  (spelling) => {
    const settings = readSettings({ GATEWAY_GOVERNED_REPOS: spelling, GATEWAY_BODY_CAPTURE_REPOS: spelling })
    expect(settings).toMatchObject({ governedRepos: ['acme-x'], bodyCaptureRepos: ['acme-x'] })
    expect(createGovernedRepoMatcher(settings)(spelling)).toBe(true)
  },
)

test.each([
  ['CONTROL_TOKEN', ''],
  ['CONTROL_TOKEN', 'marker'],
  ['CONTROL_TOKEN', 'marker é'.repeat(8)],
  ['ANTHROPIC_API_KEY', ''],
  ['ANTHROPIC_API_KEY', 'marker\nmarker'],
  ['ANTHROPIC_API_KEY', '"marker"'],
  ['ZAI_HARNESS_API_KEY', 'marker'],
  ['ANTHROPIC_BASE_URL', 'marker.invalid'],
  ['ANTHROPIC_BASE_URL', 'ftp://marker.invalid'],
  ['ANTHROPIC_BASE_URL', 'https://user:marker@provider.invalid'],
  ['ANTHROPIC_BASE_URL', 'https://provider.invalid/?marker'],
  ['ANTHROPIC_BASE_URL', 'https://provider.invalid/#marker'],
  ['PORT', 'tcp://marker:1'],
  ['PORT', '65536'],
  ['MAX_KEY_TTL_SECONDS', '0'],
  ['MAX_REQUEST_BYTES', '32e6'],
  ['MAX_BUFFERED_BYTES', '1024'],
  ['GOVERNED_REPOS', 'marker/a marker/b'],
  ['GOVERNED_REPOS', 'https://user:marker@gitlab.invalid/group/sub/project'],
  ['BODY_CAPTURE_REPOS', 'marker/*'],
  ['OPERATOR_TOKEN', 'marker'],
  ['OPERATOR_TOKEN', VALID_ENV.GATEWAY_CONTROL_TOKEN],
  ['READ_TOKEN', VALID_ENV.GATEWAY_CONTROL_TOKEN],
  ['OPERATOR_ID', `hfop_${'marker'.repeat(8)}`],
  ['OPERATOR_ID', 'control'],
  ['ALERT_WEBHOOK_URL', 'hooks.invalid/marker'],
  ['GOVERNED_REPOS', 'marker/*'],
  ['GOVERNED_REPO', 'marker/a'],
  ['DATABASE_URI', 'postgres://marker'],
  ['DATABASE_URL', 'mysql://user:marker@host'],
])('the error for an invalid %s (%j) names the variable but not its value', (name, value) => {
  const readInvalidSettings = () => readSettings({ [`GATEWAY_${name}`]: value })
  expect(readInvalidSettings).toThrow(`GATEWAY_${name} `)
  expect(readInvalidSettings).toThrow(
    expect.objectContaining({ kind: 'usage', hint: expect.not.stringContaining('marker') }),
  )
  expect(readInvalidSettings).not.toThrow('marker')
})

test('a gateway needs a provider', () => {
  expect(() => readSettings({ GATEWAY_ANTHROPIC_BASE_URL: '', GATEWAY_ANTHROPIC_API_KEY: '' })).toThrow(
    'any other provider',
  )
})

test('governed-match-ignores-spelling: also for settings that readGatewaySettings did not parse', () => {
  const isGoverned = createGovernedRepoMatcher({ governedRepos: [' Acme/API ', 'ACME-web'] })
  expect(['acme-api', 'acme/api', 'Acme/Web', 'acme-apis', 'acme'].map(isGoverned)).toEqual([
    true,
    true,
    true,
    false,
    false,
  ])
})

test('docs/gateway.md lists every setting', () => {
  const accessedNames = new Set()
  readGatewaySettings(new Proxy(VALID_ENV, { get: (env, name) => accessedNames.add(name) && env[name] }), '/')
  const manual = readFileSync(new URL('../../docs/gateway.md', import.meta.url), 'utf8')
  expect([...accessedNames].filter((name) => !manual.includes(`\`${name}\``))).toEqual([])
})
