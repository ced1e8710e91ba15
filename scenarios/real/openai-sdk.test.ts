import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import {
  buildModelPolicy,
  buildToolPrompt,
  expectReceiptToEqualBill,
  expectStopAtCostLimit,
  startAgentFixture,
} from './support/agent-fixture.ts'
import { installOpenAiSdk } from './support/clients.ts'
import { releaseResources } from './support/hfroute.ts'

// An agent that knows nothing of hfroute. It alternates between streamed and plain requests, and answers each tool call.
const AGENT_SOURCE = `
import { parseArgs } from 'node:util'
const options = { model: { type: 'string' }, api: { type: 'string' } }
const { values, positionals: [prompt] } = parseArgs({ options, allowPositionals: true })
const client = new (await import(process.env.SDK_PATH)).default()
const model = process.env.FORCED_MODEL ?? values.model
const tool = { name: 'lookup', parameters: { type: 'object' } }
const history = [{ role: 'user', content: prompt }]
for (let isStreamed = true; ; isStreamed = !isStreamed) {
  if (values.api === 'openai-chat') {
    const [chat, body] = [client.chat.completions, { model, messages: history, tools: [{ type: 'function', function: tool }] }]
    const { message } = (await (isStreamed ? chat.stream(body).finalChatCompletion() : chat.create(body))).choices[0]
    if (!message.tool_calls?.length) { console.log(message.content); break }
    history.push(message, { role: 'tool', tool_call_id: message.tool_calls[0].id, content: 'tool-2' })
  } else {
    const body = { model, input: history, tools: [{ type: 'function', ...tool }] }
    const response = await (isStreamed ? client.responses.stream(body).finalResponse() : client.responses.create(body))
    const [item] = response.output
    if (item.type === 'message') { console.log(response.output_text); break }
    history.push(item, { type: 'function_call_output', call_id: item.call_id, output: 'tool-2' })
  }
}`

let fixture: Awaited<ReturnType<typeof startAgentFixture>>
let sdkPath: string

beforeAll(async () => {
  sdkPath = installOpenAiSdk()
  fixture = await startAgentFixture((urls) => [{ id: 'openai', provider: 'openai', base_url: `${urls.openai}/v1` }])
  fixture.writeFile('agent.mjs', AGENT_SOURCE)
  await fixture.applyPolicy(buildModelPolicy('implementer', 'gpt-5.5'))
})
afterAll(releaseResources)

describe.each([
  ['openai-chat', [], '/v1/chat/completions'],
  ['openai-responses', ['--api', 'openai-responses'], '/v1/responses'],
])('%s', (api, apiFlags, path) => {
  function runSdkAgent(flags, prompt, env = {}) {
    const inheritedEnv = { OPENAI_BASE_URL: `${fixture.urls.elsewhere}/v1`, OPENAI_API_KEY: 'inherited-key' }
    return fixture.runAgent(
      ['--provider', 'gateway', '--role', 'implementer', ...apiFlags, ...flags],
      [process.execPath, join(fixture.home, 'agent.mjs'), '--api', api, prompt],
      { SDK_PATH: sdkPath, ...inheritedEnv, ...env },
    )
  }

  test('a policy selects the model of a tool call, and inherited variables cannot redirect it', async () => {
    const result = await runSdkAgent([], buildToolPrompt('lookup', {}))
    expect(result, result.stderr).toMatchObject({
      code: 0,
      stdout: 'reply from openai\n',
      routes: [`openai ${path} gpt-5.5`],
    })
    expect(result.requests.map(({ credential }) => credential)).toEqual(Array(2).fill('Bearer key-of-openai'))
    expectReceiptToEqualBill(result)
  })

  test('another model is refused once, before any upstream byte', async () => {
    const result = await runSdkAgent([], 'hello', { FORCED_MODEL: 'gpt-4.1' })
    expect(result).toMatchObject({ code: 1, requests: [], stderr: expect.stringContaining('ConflictError') })
    expect(result.receipt).toContain('gateway refused 1 model-not-bound')
  })

  test('--max-cost stops a tool loop', async () => {
    const result = await runSdkAgent(['--max-cost', '0.04'], buildToolPrompt('lookup', {}, { repeat: true }))
    expectStopAtCostLimit(result, 'gpt-5.5', 0.04)
  })
})
