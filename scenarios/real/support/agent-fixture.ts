import { mkdirSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { expect } from 'vitest'
import { REPO, startSpawnFixture } from './spawn-fixture.ts'

/** Returns a prompt that makes the mock provider call the tool `name`: once, or with `repeat` in a loop. */
export const buildToolPrompt = (name, input, { repeat = false } = {}) =>
  `TOOL ${Buffer.from(JSON.stringify({ name, input, repeat })).toString('base64url')}`

/** A shell command whose output, `tool-2`, does not occur in the command itself. */
export const TOOL_COMMAND = 'echo tool-$((1+1))'

export const buildModelPolicy = (role, effective_model, action = {}) => ({
  id: `${role}-policy`,
  match: { repo_ids: [REPO], principal_ids: [role] },
  action: { requirement_map: [{ requirement: { kind: 'capability', value: 'balanced' }, effective_model }], ...action },
})

/** The mock provider's bill for one response: 1,200 input and 340 output tokens at list prices per million. */
const getResponseCost = (inputRate, outputRate) => (1200 * inputRate + 340 * outputRate) / 1e6
const RESPONSE_COSTS = {
  'claude-sonnet-4-6': getResponseCost(3, 15),
  'gpt-5.5': getResponseCost(5, 30),
  'gpt-4.1': getResponseCost(2, 8),
}

/**
 * Starts a spawn fixture in a loopback-only network namespace, with the canary armed and the accounts that
 * `listAccounts` returns for the mock providers' URLs. Each account's key is `key-of-<id>`.
 */
export async function startAgentFixture(listAccounts) {
  const fixture = await startSpawnFixture({ isolated: true, listAccounts })
  fixture.updateSettings({ gateway_enforcement_canary_repo: REPO })
  return {
    ...fixture,
    writeFile(path, content) {
      mkdirSync(dirname(join(fixture.home, path)), { recursive: true })
      writeFileSync(join(fixture.home, path), content)
    },
    /** Runs `argv` under `hfroute run`. The result has the requests that reached any provider. */
    async runAgent(flags, argv, env = {}) {
      fixture.takeRequests()
      const result = await fixture.startCommand(['run', '--timeout', '90', ...flags, '--', ...argv], { env }).finished
      const requests = fixture.takeRequests()
      const routes = [...new Set(requests.map(({ provider, url, model }) => `${provider} ${url} ${model}`))]
      return { ...result, requests, routes, receipt: result.stderr.trim().split('\n').at(-1) }
    },
  }
}

/** Asserts that the receipt reports exactly the mock provider's bill for `result.requests`. */
export function expectReceiptToEqualBill({ requests, receipt }) {
  const bill = requests.reduce((sum, { model }) => sum + RESPONSE_COSTS[model], 0)
  const tokens = `tokens ${1200 * requests.length} in, ${340 * requests.length} out`
  expect(`${receipt} |`).toContain(`| ${tokens} | cost $${bill.toFixed(4)} |`)
}

/** Asserts that an agent in a tool loop on `model` was stopped by `--max-cost maxCostUsd`. */
export function expectStopAtCostLimit(result, model, maxCostUsd) {
  expect(result.code, result.stdout + result.stderr).toBe(1)
  expect(result.requests).toHaveLength(Math.ceil(maxCostUsd / RESPONSE_COSTS[model]))
  expect(result.stdout + result.stderr.replace(result.receipt, '')).toMatch(/This key has spent .* limit/)
  expect(result.receipt).toContain('stopped at its cost limit')
  expectReceiptToEqualBill(result)
}
