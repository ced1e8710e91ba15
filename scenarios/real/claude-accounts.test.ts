import { existsSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, expect, test } from 'vitest'
import {
  buildModelPolicy,
  buildToolPrompt,
  expectStopAtCostLimit,
  startAgentFixture,
  TOOL_COMMAND,
} from './support/agent-fixture.ts'
import { installClaudeCli } from './support/claude-cli.ts'
import { releaseResources } from './support/hfroute.ts'

const MODEL = 'claude-sonnet-4-6'

let fixture: Awaited<ReturnType<typeof startAgentFixture>>
let claudePath: string

beforeAll(async () => {
  claudePath = installClaudeCli()
  fixture = await startAgentFixture((urls) => [{ id: 'main', provider: 'anthropic', base_url: urls.anthropic }])
  await fixture.applyPolicy([
    buildModelPolicy('planner', MODEL, { additional_models: ['haiku'] }),
    buildModelPolicy('implementer', MODEL),
  ])
})
afterAll(releaseResources)

const runClaude = (flags, prompt, env = {}) =>
  fixture.runAgent(flags, [claudePath, '-p', prompt, '--allowedTools', 'Bash'], {
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
    ...env,
  })

test.each([
  ['haiku', [MODEL, 'claude-haiku-5-5', MODEL]],
  ['opus', [MODEL, MODEL, MODEL]],
])('with Haiku in additional_models, a subagent that asks for %s gives the requests %j', async (model, models) => {
  const input = { description: 'look', prompt: 'Look.', subagent_type: 'general-purpose', run_in_background: false }
  const result = await runClaude(['--role', 'planner'], buildToolPrompt('Agent', { ...input, model }))
  expect(result.code, result.stderr).toBe(0)
  expect(result.requests.map((request) => request.model)).toEqual(models)
  expect(result.receipt).toContain(`model ${[...new Set(models)].join(', ')} | account main`)
  expect(result.receipt).not.toContain('refused')
})

test('inherited switches and a classifier refusal cause no refused request', async () => {
  const env = { CLAUDE_CODE_USE_GATEWAY: '1', CLAUDE_CODE_WEB_SEARCH_MODEL: 'claude-opus-4-6' }
  const searchArgv = [claudePath, '-p', buildToolPrompt('WebSearch', { query: 'news' }), '--allowedTools', 'WebSearch']
  const searchResult = await fixture.runAgent([], searchArgv, { CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1', ...env })
  const refusalResult = await runClaude([], 'REFUSE')
  expect(searchResult.requests).toHaveLength(3)
  for (const { routes, receipt } of [searchResult, refusalResult]) {
    expect(routes).toEqual(['anthropic /v1/messages?beta=true claude-opus-5-6'])
    expect(receipt).not.toContain('refused')
  }
})

test('--max-cost stops a tool loop with one refused request', async () => {
  const prompt = buildToolPrompt('Bash', { command: TOOL_COMMAND }, { repeat: true })
  const result = await runClaude(['--role', 'implementer', '--max-cost', '0.02'], prompt)
  expectStopAtCostLimit(result, MODEL, 0.02)
  expect(result.receipt).toContain('gateway refused 1 budget-exhausted')
})

test('after repeated 429 responses, the receipt and doctor name the status', async () => {
  const result = await runClaude([], 'STATUS 429', { CLAUDE_CODE_MAX_RETRIES: '2' })
  expect(result.receipt).toContain(`provider error 429 (${result.requests.length} times)`)
  const { stdout } = await fixture.startCommand(['doctor']).finished
  expect(stdout).toMatch(/warn +account main +is degraded.*rate limited \(429\)/)
})

test('lease revoke stops a tool loop at its next request, and the receipt says who stopped it', async () => {
  const [startedPath, resumePath] = ['started', 'resume'].map((name) => join(fixture.project, name))
  const command = `touch ${startedPath}; timeout 100 sh -c 'until [ -e ${resumePath} ]; do sleep 0.1; done'`
  const run = runClaude(['--role', 'implementer'], buildToolPrompt('Bash', { command }, { repeat: true }))
  await expect.poll(() => existsSync(startedPath), { timeout: 100_000 }).toBe(true)

  const { stdout } = await fixture.startCommand(['lease', 'revoke', '--all']).finished
  writeFileSync(resumePath, '')

  const { code, requests, receipt } = await run
  expect(stdout).toMatch(/^Revoked \w{26}: 1 request, \$0\.0087\.\n$/)
  expect([code, requests.length]).toEqual([1, 1])
  expect(receipt).toContain('stopped by operator')
})
