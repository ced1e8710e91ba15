import { spawnSync } from 'node:child_process'
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { createTempDirectory, getHfroutePath, type ProcessOptions, startProgram } from './hfroute.ts'

export const REPO = 'acme/project-x'
export const TOKENS = {
  HYDRAFLOW_GATEWAY_CONTROL_TOKEN: `hfgwctl_${'c'.repeat(43)}`,
  HYDRAFLOW_OPERATOR_TOKEN: `hfop_${'o'.repeat(43)}`,
}
export const PROVIDER_KEYS = { anthropic: 'fake-anthropic-key', zai: 'fake-zai-key' }

const resolveRelativePath = (path) => fileURLToPath(new URL(path, import.meta.url))
const LOOPBACK_NAMESPACE_COMMAND = ['unshare', '-rn', 'sh', '-c', 'ip link set lo up && exec "$@"', 'sh']

const PATH = `${dirname(process.execPath)}:/usr/bin:/bin:/usr/sbin:/sbin`

/** With `isolated`, the providers get a loopback-only network namespace, which `commandPrefix` enters. */
export async function startMockProviders(requestLogPath, isolated) {
  writeFileSync(requestLogPath, '')
  const argv = [process.execPath, resolveRelativePath('spawn-provider.ts'), requestLogPath]
  const { child, waitForOutput } = startProgram([...(isolated ? LOOPBACK_NAMESPACE_COMMAND : []), ...argv], {
    env: { PATH },
  })
  const urls = JSON.parse((await waitForOutput(/^\{.*\}$/m))[0])
  return {
    urls,
    commandPrefix: isolated ? ['nsenter', '--preserve-credentials', '-U', '-n', '-t', String(child.pid)] : [],
  }
}

/**
 * Starts mock providers, a gateway and a factory as real processes, with a temporary data root.
 * With `isolated`, they share a loopback-only network namespace. `listAccounts` maps the providers' URLs to the entries of
 * an accounts file, which replaces the legacy accounts.
 */
export async function startSpawnFixture({ isolated = false, listAccounts = undefined } = {}) {
  const hfrouteArgv = [process.execPath, getHfroutePath()]
  const home = createTempDirectory()
  const [dataRoot, project, requestLogPath] = ['data', 'project', 'requests.jsonl'].map((name) => join(home, name))
  for (const directory of [dataRoot, project]) mkdirSync(directory)
  const env = { PATH, HOME: home, HYDRAFLOW_DATA_ROOT: dataRoot, ...TOKENS }
  const { urls, commandPrefix } = await startMockProviders(requestLogPath, isolated)
  const startProcess = (argv, options: ProcessOptions = {}) =>
    startProgram([...commandPrefix, ...argv], { cwd: project, ...options, env: { ...env, ...options.env } })

  const accountsPath = join(dataRoot, 'accounts.json')
  const accounts = listAccounts?.(urls).map((account, index) => ({ ...account, api_key_env: `ACCOUNT_KEY_${index}` }))
  const accountEnv = accounts
    ? {
        GATEWAY_ACCOUNTS_FILE: accountsPath,
        ...Object.fromEntries(accounts.map(({ id, api_key_env }) => [api_key_env, `key-of-${id}`])),
      }
    : {
        GATEWAY_ANTHROPIC_BASE_URL: urls.anthropic,
        GATEWAY_ANTHROPIC_API_KEY: PROVIDER_KEYS.anthropic,
        GATEWAY_ZAI_HARNESS_BASE_URL: urls.zai,
        GATEWAY_ZAI_HARNESS_API_KEY: PROVIDER_KEYS.zai,
      }
  const gatewayEnv = {
    GATEWAY_CONTROL_TOKEN: TOKENS.HYDRAFLOW_GATEWAY_CONTROL_TOKEN,
    GATEWAY_OPERATOR_TOKEN: TOKENS.HYDRAFLOW_OPERATOR_TOKEN,
    GATEWAY_PORT: '0',
    GATEWAY_STATE_DIR: join(home, 'gateway'),
    ...accountEnv,
  }
  const settingsPath = join(dataRoot, 'hfroute.json')
  const updateSettings = (overrides) =>
    writeFileSync(settingsPath, JSON.stringify({ ...JSON.parse(readFileSync(settingsPath, 'utf8')), ...overrides }))
  writeFileSync(
    settingsPath,
    JSON.stringify({ repos: { [REPO]: {} }, gateway_fleet_ratchet_enabled: true, dashboard_port: 0 }),
  )
  if (accounts) {
    writeFileSync(accountsPath, JSON.stringify({ accounts }))
    updateSettings({ gateway_accounts_file: accountsPath })
  }

  let gateway = null
  async function restartGateway(envOverrides = {}) {
    await gateway?.stop()
    gateway = startProcess([...hfrouteArgv, 'gateway'], { env: { ...gatewayEnv, ...envOverrides } })
    urls.gateway = (await gateway.waitForOutput(/"url":"([^"]+)"/))[1]
    updateSettings({ gateway_base_url: urls.gateway })
  }
  await restartGateway()
  updateSettings({
    dashboard_port: Number(
      (await startProcess([...hfrouteArgv, 'factory']).waitForOutput(/listening on http:\S+:(\d+)/))[1],
    ),
  })

  const startCommand = (args, options = {}) => startProcess([...hfrouteArgv, ...args], options)
  return {
    home,
    dataRoot,
    project,
    env,
    gatewayEnv,
    urls,
    hfrouteArgv,
    startProcess,
    startCommand,
    updateSettings,
    restartGateway,
    async applyPolicy(policy) {
      writeFileSync(join(home, 'policy.json'), JSON.stringify(policy))
      const { code, stderr } = await startCommand(['policy', 'apply', join(home, 'policy.json'), '--yes']).finished
      if (code !== 0) throw new Error(stderr)
    },
    /** Returns the requests that the providers have received since the previous call. */
    takeRequests() {
      const lines = readFileSync(requestLogPath, 'utf8').split('\n').filter(Boolean)
      writeFileSync(requestLogPath, '')
      return lines.map((line) => JSON.parse(line))
    },
    /** Returns the gateway's active leases. Unavailable with `isolated`, because it connects from the test process. */
    async listLeases() {
      const headers = { authorization: `Bearer ${TOKENS.HYDRAFLOW_GATEWAY_CONTROL_TOKEN}` }
      return (await (await fetch(`${urls.gateway}/control/v2/routes/active`, { headers })).json()).leases
    },
  }
}

/** A zombie counts as terminated: only init reaps orphans, and a container may have no init process. */
export function isAlive(pid: number): boolean {
  const state = spawnSync('ps', ['-o', 'stat=', '-p', String(pid)], { encoding: 'utf8' }).stdout.trim()
  return state !== '' && !state.startsWith('Z')
}
