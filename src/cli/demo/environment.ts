import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { extname, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { getSettingsPath, type SettingsInput } from '../../factory/settings/settings.ts'
import { createFactory, createGateway, nodePorts } from '../../index.ts'
import { sendHttpRequest } from '../../io/http-client.ts'
import { generateControlToken, generateOperatorToken } from '../../protocol/tokens.ts'
import { startMockProvider } from './mock-provider.ts'

export const REPO = 'acme/project-x'
export const WEBSITE_REPO = 'acme/website'
export const API_REPO = 'acme/api'

/** Maps each account id to its provider. The mock provider reports that the last one has no credit. */
const ACCOUNT_PROVIDERS = {
  'anthropic-main': 'anthropic',
  'anthropic-backup': 'anthropic',
  'zai-main': 'zai-harness',
  'anthropic-trial': 'anthropic',
}
const getKeyVariable = (accountId: string) => `DEMO_${accountId.toUpperCase().replace('-', '_')}_KEY`

const AGENT_FILE = fileURLToPath(new URL(`agent${extname(import.meta.url)}`, import.meta.url))
export const AGENT_ARGV = [process.execPath, AGENT_FILE]

export type DemoEnvironment = Awaited<ReturnType<typeof startDemoEnvironment>>

/** Starts a real gateway and factory on free loopback ports, with all state in one temporary directory. */
export async function startDemoEnvironment(clockLagMs = 0) {
  const dataRoot = mkdtempSync(join(tmpdir(), 'hfroute-demo-'))
  process.on('exit', () => rmSync(dataRoot, { recursive: true, force: true, maxRetries: 3 }))
  const realPorts = nodePorts()
  // Setting the wall clock back by `clockLagMs` lets the production code generate 14 days of history in seconds. The
  // lag applies from startup, because a gateway returns no receipt for a key dated before its start.
  const time = { clockLagMs }
  const ports = {
    ...realPorts,
    clock: {
      ...realPorts.clock,
      nowMs: () => realPorts.clock.nowMs() - time.clockLagMs,
      // Cooldowns and health windows must also see the days pass.
      monotonicMs: () => realPorts.clock.monotonicMs() + clockLagMs - time.clockLagMs,
    },
  }
  const tokens = {
    HYDRAFLOW_GATEWAY_CONTROL_TOKEN: generateControlToken(realPorts.entropy),
    HYDRAFLOW_OPERATOR_TOKEN: generateOperatorToken(realPorts.entropy),
  }

  const provider = await startMockProvider({ exhaustedKey: 'mock-anthropic-trial' })
  const accountsPath = join(dataRoot, 'accounts.json')
  const accounts = Object.entries(ACCOUNT_PROVIDERS).map(([id, name]) => ({
    ...{ id, provider: name, base_url: provider.url },
    api_key_env: getKeyVariable(id),
  }))
  writeFileSync(accountsPath, JSON.stringify({ accounts }, null, 2))
  const gatewayEnv = {
    GATEWAY_CONTROL_TOKEN: tokens.HYDRAFLOW_GATEWAY_CONTROL_TOKEN,
    GATEWAY_PORT: '0',
    GATEWAY_STATE_DIR: join(dataRoot, 'gateway'),
    GATEWAY_DRAIN_SECONDS: '0',
    GATEWAY_OPERATOR_TOKEN: tokens.HYDRAFLOW_OPERATOR_TOKEN,
    GATEWAY_OPERATOR_ID: 'demo',
    GATEWAY_ACCOUNTS_FILE: accountsPath,
    ...Object.fromEntries(accounts.map(({ id, api_key_env }) => [api_key_env, `mock-${id}`])),
  }
  const gateway = await createGateway({ env: gatewayEnv, ports }).serve()

  const writeSettings = (dashboard_port: number) => {
    const settings: SettingsInput = {
      repos: {
        [REPO]: { gateway_repo_class: 'client', repo_provider: 'gateway' },
        [API_REPO]: { repo_provider: 'gateway' },
        [WEBSITE_REPO]: { repo_provider: 'gateway' },
      },
      gateway_base_url: gateway.url,
      gateway_accounts_file: 'accounts.json',
      dashboard_port,
    }
    writeFileSync(getSettingsPath(dataRoot), JSON.stringify(settings, null, 2))
  }
  writeSettings(0)
  // The default model has a known price, so that ledger rows have costs.
  const env = { ...tokens, HYDRAFLOW_OPERATOR_ID: 'demo', ANTHROPIC_DEFAULT_OPUS_MODEL: 'claude-opus-4-8' }
  const factory = createFactory({ dataRoot, env, ports })
  const server = await factory.serve()
  // The policy commands locate the factory through `dashboard_port`.
  writeSettings(Number(new URL(server.url).port))

  async function callApi<Body>(method: string, path: string, body?: unknown): Promise<Body> {
    const { status, text } = await sendHttpRequest(realPorts, {
      method,
      url: new URL(`/api/gateway/${path}`, server.url),
      headers: { authorization: `Bearer ${tokens.HYDRAFLOW_OPERATOR_TOKEN}`, 'content-type': 'application/json' },
      body: JSON.stringify(body),
      timeoutMs: 30_000,
    })
    if (status !== 200) throw new Error(`${method} ${path} on the demo factory returned ${status}: ${text}`)
    return JSON.parse(text)
  }

  return {
    ...{ dataRoot, tokens, time, factory, callApi, ports, gatewayUrl: gateway.url, factoryUrl: server.url },
    async close() {
      await server.close()
      await gateway.close()
      provider.close()
    },
  }
}
