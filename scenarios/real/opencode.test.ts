import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import {
  buildModelPolicy,
  buildToolPrompt,
  expectReceiptToEqualBill,
  expectStopAtCostLimit,
  startAgentFixture,
  TOOL_COMMAND,
} from './support/agent-fixture.ts'
import { installOpencode } from './support/clients.ts'
import { releaseResources } from './support/hfroute.ts'

const ENV = { OPENCODE_DISABLE_MODELS_FETCH: '1' }
const ROUTES = [
  { account: 'messages', model: 'claude-sonnet-4-6', route: 'anthropic /v1/messages' },
  { account: 'responses', model: 'gpt-5.5', route: 'openai /v1/responses' },
  { account: 'chat', model: 'gpt-4.1', route: 'openai /v1/chat/completions' },
]

let fixture: Awaited<ReturnType<typeof startAgentFixture>>
let opencodePath: string

beforeAll(async () => {
  opencodePath = installOpencode()
  fixture = await startAgentFixture(({ anthropic, openai }) => [
    { id: 'messages', provider: 'anthropic', base_url: anthropic },
    { id: 'chat', provider: 'openai', base_url: `${openai}/v1`, apis: ['openai-chat'], models: ['gpt-4*'] },
    { id: 'responses', provider: 'openai', base_url: `${openai}/v1` },
  ])
  await fixture.applyPolicy(ROUTES.map(({ account, model }) => buildModelPolicy(account, model)))

  const options = { baseURL: `${fixture.urls.elsewhere}/v1`, apiKey: '{env:HFROUTE_GATEWAY_KEY}' }
  const provider = { npm: '@ai-sdk/openai-compatible', options, models: { other: {} } }
  const providerIds = ['anthropic', 'openai', 'hfroute', 'other']
  const projectConfig = {
    instructions: ['rules.md'],
    model: 'other/other',
    small_model: 'other/other',
    enabled_providers: providerIds,
    provider: Object.fromEntries(providerIds.map((id) => [id, provider])),
    agent: { build: { model: 'other/other' }, title: { model: 'other/other' } },
  }
  fixture.writeFile('project/opencode.json', JSON.stringify(projectConfig))
  fixture.writeFile('project/rules.md', 'Project rule 7.')
})
afterAll(releaseResources)

const buildShellPrompt = (options) => buildToolPrompt('bash', { command: TOOL_COMMAND, description: 'test' }, options)

describe.each(ROUTES)('on the account $account', ({ account, model, route }) => {
  test("a policy moves the model, and the project's configuration applies except for provider and model", async () => {
    const result = await fixture.runAgent(['--role', account], [opencodePath, 'run', buildShellPrompt()], ENV)

    expect(result, result.stderr).toMatchObject({ code: 0, routes: [`${route} ${model}`] })
    for (const { credential } of result.requests) expect(credential).toMatch(new RegExp(`key-of-${account}$`))
    expect(JSON.stringify(result.requests.at(-1))).toMatch(/Project rule 7.*tool-2/)
    expect(result.receipt).toContain(`model ${model} | account ${account} | rule ${account}-policy`)
    expectReceiptToEqualBill(result)
  })

  test('--max-cost stops a tool loop', async () => {
    const argv = [opencodePath, 'run', '-m', `any/${model}`, buildShellPrompt({ repeat: true })]
    expectStopAtCostLimit(await fixture.runAgent(['--max-cost', '0.01'], argv, ENV), model, 0.01)
  })
})

test('another model, substituted by a wrapper script, is refused before any upstream byte', async () => {
  const script = `export OPENCODE_CONFIG_CONTENT="$(echo "$OPENCODE_CONFIG_CONTENT" | sed s/gpt-5.5/gpt-4.1/g)"
    exec "$0" run hello --model "\${2%/*}/gpt-4.1"`
  const flags = ['--role', 'responses', '--harness', 'opencode']
  const result = await fixture.runAgent(flags, ['sh', '-c', script, opencodePath], ENV)
  expect(result, result.stderr).toMatchObject({ code: 1, requests: [] })
  expect(result.receipt).toMatch(/gateway refused \d+ model-not-bound/)
})
