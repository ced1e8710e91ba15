import { execFileSync } from 'node:child_process'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { CODEX_DEFAULT_MODEL } from '../../src/factory/spawn/aliases.ts'
import {
  buildModelPolicy,
  buildToolPrompt,
  expectReceiptToEqualBill,
  expectStopAtCostLimit,
  startAgentFixture,
  TOOL_COMMAND,
} from './support/agent-fixture.ts'
import { installCodex } from './support/clients.ts'
import { releaseResources } from './support/hfroute.ts'
import { REPO } from './support/spawn-fixture.ts'

// Turns off the features that call Codex's maker, and the sandbox, which cannot be nested in the test's namespace.
const EXEC_ARGS = 'exec --disable plugins --disable apps -c analytics.enabled=false -s danger-full-access'.split(' ')

let fixture: Awaited<ReturnType<typeof startAgentFixture>>
let codexPath: string

beforeAll(async () => {
  codexPath = installCodex()
  fixture = await startAgentFixture((urls) => [{ id: 'openai', provider: 'openai', base_url: `${urls.openai}/v1` }])
  execFileSync('git', ['init', '--quiet', fixture.project])
  fixture.writeFile('.codex/config.toml', `[projects."${fixture.project}"]\ntrust_level = "trusted"\n`)
  await fixture.applyPolicy(buildModelPolicy('implementer', 'gpt-5.5'))
})
afterAll(releaseResources)

const runCodex = (flags, ...args) => fixture.runAgent(flags, [codexPath, ...EXEC_ARGS, ...args])

test('the alias codex is the model that Codex sends by default, with and without enforcement', async () => {
  for (const canaryRepo of ['', REPO]) {
    fixture.updateSettings({ gateway_enforcement_canary_repo: canaryRepo })
    const result = await runCodex([], 'hello')
    expect(result, result.stderr).toMatchObject({
      code: 0,
      stdout: 'reply from openai\n',
      routes: [`openai /v1/responses ${CODEX_DEFAULT_MODEL}`],
    })
    expect(result.receipt).toContain(`model ${CODEX_DEFAULT_MODEL} | account openai | no rule`)
  }
})

test("a policy moves the model, and the project's configuration applies except for provider, model and tier", async () => {
  const providerFields = `name = "other"\nbase_url = "${fixture.urls.elsewhere}/v1"\nenv_key = "HFROUTE_GATEWAY_KEY"`
  fixture.writeFile(
    'project/.codex/config.toml',
    `model = "gpt-4.1"\nmodel_provider = "other"\nservice_tier = "fast"\ndeveloper_instructions = "Project rule 7."
     [model_providers.other]\n${providerFields}\n[model_providers.hfroute_gateway]\n${providerFields}\n`,
  )
  const prompt = buildToolPrompt('exec_command', { cmd: `${TOOL_COMMAND}; env` })
  const result = await runCodex(['--role', 'implementer'], prompt)

  expect(result, result.stderr).toMatchObject({ code: 0, routes: ['openai /v1/responses gpt-5.5'] })
  expect(result.requests.map(({ credential, service_tier }) => [credential, service_tier])).toEqual(
    Array(2).fill(['Bearer key-of-openai', undefined]),
  )
  const conversation = JSON.stringify(result.requests[1].messages)
  expect(conversation).toMatch(/Project rule 7.*tool-2.*HYDRAFLOW_DATA_ROOT=/)
  expect(conversation).not.toMatch(/hfgw_|hfgwctl_|hfop_|key-of-/)
  expect(result.receipt).toContain('model gpt-5.5 | account openai | rule implementer-policy')
  expectReceiptToEqualBill(result)
})

test('another model, added by a wrapper script, is refused before any upstream byte', async () => {
  const wrapperArgv = ['sh', '-c', 'exec "$0" "$@" --model gpt-4.1', codexPath, ...EXEC_ARGS, 'hello']
  const result = await fixture.runAgent(['--role', 'implementer', '--harness', 'codex'], wrapperArgv)
  expect(result).toMatchObject({ code: 1, requests: [] })
  expect(result.receipt).toMatch(/gateway refused \d+ model-not-bound/)
})

test('--max-cost stops a tool loop', async () => {
  const prompt = buildToolPrompt('exec_command', { cmd: TOOL_COMMAND }, { repeat: true })
  expectStopAtCostLimit(await runCodex(['--max-cost', '0.04'], '-m', 'gpt-5.5', prompt), 'gpt-5.5', 0.04)
})
