import { expect, test } from 'vitest'
import { listEligibleAccounts } from '../protocol/account.ts'
import { parseAccountsFile } from './accounts-file.ts'

const parseEntry = (...lines) =>
  parseAccountsFile('accounts.yaml', ['accounts:', '  - id: main', ...lines.map((line) => `    ${line}`)].join('\n'))
const VALID_LINES = ['provider: anthropic', 'api_key_env: MAIN_KEY']

function getError(parseInvalidFile) {
  try {
    parseInvalidFile()
  } catch (error) {
    return error
  }
  throw new Error('the file was accepted')
}

test("a provider's defaults fill the fields that an entry omits", () => {
  expect(parseEntry('provider: OpenAI', 'api_key_file: keys/main', 'models: [gpt-5]')).toEqual([
    {
      id: 'main',
      provider: 'openai',
      api_key_env: null,
      api_key_file: 'keys/main',
      base_url: 'https://api.openai.com/v1',
      apis: ['openai-responses', 'openai-chat'],
      auth: 'bearer',
      headers: {},
      models: ['gpt-5'],
      repo_ids: [],
      billing: 'metered',
      max_concurrent_requests: null,
    },
  ])
})

test('repo_ids accepts typed spellings, and an account that has it needs a canonical repository', () => {
  const accounts = parseEntry(...VALID_LINES, 'repo_ids: ["Acme/*", "git@github.com:Other/X.git"]')
  const repos = ['acme/api', 'other/x', 'other/y', 'acme2/api', null]
  expect(repos.map((repo) => listEligibleAccounts(accounts, { repo }).length)).toEqual([1, 1, 0, 0, 0])
})

test.each([
  ['api_key: marker', 'api_key is not a known key'],
  ['api_key_file: marker', 'api_key_file cannot be combined'],
  ['auth: Bearer marker', 'auth must be x-api-key or bearer'],
  ['base_url: https://user:marker@host.invalid', 'base_url must be an http'],
  ['base_url: https://host.invalid/?key=marker', 'base_url must be an http'],
  ['base_url: https://host.invalid/marker/v1/', 'base_url must not include /v1'],
  ['headers: {Authorization: Bearer marker}', 'headers.Authorization is set by the gateway'],
  ['headers: {x-team: "marker\\r\\nhost: other"}', 'headers.x-team must be 1 to 1024'],
  ['headers: {x-team: marker, X-Team: marker}', 'headers.X-Team is repeated'],
  [`headers: {x-team: sk-ant-${'marker'.repeat(5)}}`, 'headers.x-team contains a credential'],
  ['apis: [anthropic-messages, openai-chat]', 'apis mixes'],
  ['apis: [openai-chat]', "apis is not served at the provider's default base_url"],
  ['models: []', 'models is'],
  ['repo_ids: []', 'repo_ids is'],
  ['repo_ids:', 'repo_ids has no value'],
  ['repo_ids: [acme-marker]', 'repo_ids[0] is neither'],
  ['max_concurrent_requests: 0', 'max_concurrent_requests is too small'],
  ['provider: openai', 'provider'],
])('the error for %j names its line and field, but not its value', (line, expectedText) => {
  const { message, hint } = getError(() => parseEntry(...VALID_LINES, line))
  expect(message).toMatch(/^accounts\.yaml\D+5\b/)
  expect(message).toContain(expectedText)
  expect(message + hint).not.toContain('marker')
})

test.each([
  [['provider: anthropic', 'api_key_env: 3f2a.marker'], 'api_key_env must be the name'],
  [['provider: anthropic', 'api_key_env: $marker'], 'api_key_env must be the name'],
  [['provider: anthropic', 'api_key_env: GATEWAY_CONTROL_TOKEN'], "api_key_env names one of hfroute's own secrets"],
  [['provider: anthropic', 'api_key_env: "marker'], 'accounts.yaml'],
  [['provider: anthropic'], 'id has neither api_key_env nor api_key_file'],
  [
    ['provider: constructor', 'api_key_env: KEY'],
    'provider has no defaults, so the account needs base_url, apis, models',
  ],
])('the entry %j is refused', (lines, expectedText) => {
  const { message, hint } = getError(() => parseEntry(...lines))
  expect(message).toContain(expectedText)
  expect(message + hint).not.toContain('marker')
})

test.each([
  [['main', 'main'], 'accounts[1].id is repeated'],
  [['legacy-main'], 'accounts[0].id starts with legacy-'],
  [['Main'], 'accounts[0].id is not a valid id'],
  [Array.from({ length: 1001 }, (_, index) => `account-${index}`), 'accounts is too large'],
])('invalid ids %# are refused', (ids, expectedText) => {
  const accounts = ids.map((id) => ({ id, provider: 'anthropic', api_key_env: 'KEY' }))
  expect(() => parseAccountsFile('accounts.json', JSON.stringify({ accounts }))).toThrow(expectedText)
})
