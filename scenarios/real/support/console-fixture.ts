import { appendFileSync, mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { getWorkspacePaths } from '../../../src/factory/workspace/paths.ts'
import { CONTROL_TOKEN, OPERATOR_TOKEN } from '../../../world/actors/secrets.ts'
import { generateSampleHistory } from '../../workspace/_history.ts'
import { createTempDirectory, runHfroute, startHfroute, startServer } from './hfroute.ts'

const AGENT_SOURCE = `
const { ANTHROPIC_BASE_URL: url, ANTHROPIC_AUTH_TOKEN: token, ANTHROPIC_MODEL: pinned, STREAM_MS } = process.env
const headers = { authorization: 'Bearer ' + token, 'content-type': 'application/json' }
if (STREAM_MS) headers['x-stream-ms'] = STREAM_MS
const body = JSON.stringify({ model: pinned ?? 'claude-sonnet-4-6', max_tokens: 8, messages: [] })
const response = await fetch(url + '/v1/messages', { method: 'POST', headers, body })
console.log('answered', response.status, 'for', pinned)
console.log(await response.text().then(() => 'complete', () => 'reset'))
`

export type ConsoleFixture = Awaited<ReturnType<typeof startConsoleFixture>>

/** Starts a real gateway and factory for browser tests, on ephemeral ports and in temporary directories. */
export async function startConsoleFixture(providerUrl: string, repos: string[], factoryEnv = {}, gatewayEnv = {}) {
  const dataRoot = createTempDirectory()
  const gateway = await startServer('gateway', {
    env: {
      GATEWAY_CONTROL_TOKEN: CONTROL_TOKEN,
      GATEWAY_OPERATOR_TOKEN: OPERATOR_TOKEN,
      GATEWAY_OPERATOR_ID: 'alice',
      GATEWAY_PORT: '0',
      GATEWAY_ANTHROPIC_BASE_URL: providerUrl,
      GATEWAY_ANTHROPIC_API_KEY: 'mock-key',
      GATEWAY_ZAI_HARNESS_BASE_URL: providerUrl,
      GATEWAY_ZAI_HARNESS_API_KEY: 'mock-key',
      ...gatewayEnv,
    },
  })
  const settings = {
    repos: Object.fromEntries(repos.map((repo) => [repo, {}])),
    gateway_base_url: gateway.url,
    gateway_fleet_ratchet_enabled: true,
    dashboard_port: 0,
  }
  writeFileSync(join(dataRoot, 'hfroute.json'), JSON.stringify(settings))
  writeFileSync(join(dataRoot, 'agent.mjs'), AGENT_SOURCE)
  const env = {
    HYDRAFLOW_DATA_ROOT: dataRoot,
    HYDRAFLOW_GATEWAY_CONTROL_TOKEN: CONTROL_TOKEN,
    HYDRAFLOW_OPERATOR_TOKEN: OPERATOR_TOKEN,
    HYDRAFLOW_OPERATOR_ID: 'alice',
    ...factoryEnv,
  }
  const factory = await startServer('factory', { env })

  return {
    gateway,
    factory,
    /** Sends a control request with `token`. Returns the JSON body, and throws unless it succeeded. */
    async sendControlRequest(method: string, path: string, body?: object, token = CONTROL_TOKEN) {
      const headers = { authorization: `Bearer ${token}` }
      const response = await fetch(`${gateway.url}/control/${path}`, { method, headers, body: JSON.stringify(body) })
      if (!response.ok) throw new Error(`${method} ${path} returned ${response.status}: ${await response.text()}`)
      return response.json()
    },
    getPaths: (repo: string) => getWorkspacePaths(dataRoot, repo),
    runCommand: (...args: string[]) => runHfroute(args, { env }),
    buildUrl: (query: Record<string, string> = {}) => `${factory.url}/?${new URLSearchParams(query)}`,
    /** Starts an agent that sends one request. If `streamMs` is set, the response streams for that duration. */
    startAgent(repo: string, role: string, streamMs?: number) {
      const flags = ['--repo', repo, '--role', role, '--provider', 'gateway', '--issue', '42']
      const argv = [process.execPath, join(dataRoot, 'agent.mjs')]
      return startHfroute(['run', ...flags, '--', ...argv], { env: { ...env, STREAM_MS: streamMs?.toString() } })
    },
    writeHistory(repo: string, policyCount: number, revisionCount: number) {
      const paths = getWorkspacePaths(dataRoot, repo)
      mkdirSync(paths.directory, { recursive: true })
      let lastSnapshot = ''
      for (const { line, snapshot } of generateSampleHistory(repo, policyCount, revisionCount)) {
        appendFileSync(paths.audit, line)
        lastSnapshot = snapshot
      }
      writeFileSync(paths.snapshot, lastSnapshot)
    },
  }
}
