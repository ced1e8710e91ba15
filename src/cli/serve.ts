import { homedir } from 'node:os'
import type { Command } from 'commander'
import { createApiError } from '../factory/api/errors.ts'
import { serveFactory } from '../factory/api/server.ts'
import { isLoopback } from '../factory/api/write-gate.ts'
import { getAccountsPath, readSettings } from '../factory/settings/file.ts'
import type { Settings } from '../factory/settings/schema.ts'
import { readGatewaySettings } from '../gateway/settings.ts'
import { getConsoleDirectory } from '../node/console-directory.ts'
import { createServerLog } from '../node/log.ts'
import { nodePorts } from '../node/ports.ts'
import type { Env } from '../ports.ts'
import { Failure } from '../protocol/failure.ts'
import { startGatewayProcess } from './gateway.ts'
import { createDataRootOption, formatExample, resolveDataRoot } from './options.ts'
import { printToStderr, printToStdout } from './output.ts'
import { type SignalledServer, serveUntilSignalled } from './stop-signal.ts'

/** Each pair is one token under the gateway's name and under the factory's. */
const TOKEN_VARIABLE_PAIRS = [
  ['GATEWAY_CONTROL_TOKEN', 'HYDRAFLOW_GATEWAY_CONTROL_TOKEN'],
  ['GATEWAY_OPERATOR_TOKEN', 'HYDRAFLOW_OPERATOR_TOKEN'],
] as const

const SERVE_HELP = `
It needs the tokens that \`hfroute init\` printed, and the keys that the accounts file names.
The gateway listens at gateway_base_url. Every GATEWAY_* setting applies, and takes precedence.
SIGHUP reloads accounts, keys and prices. Ctrl-C waits for open requests; a second one ends them.`

export function defineCommand(command: Command): void {
  command
    .addOption(createDataRootOption())
    .addHelpText('after', SERVE_HELP)
    .addHelpText(
      'after',
      formatExample(
        'eval "$(hfroute init acme/project-x)"',
        'hfroute account add anthropic --api-key-env ANTHROPIC_API_KEY',
        'hfroute serve',
      ),
    )
    .action((flags: { dataRoot?: string }) => serveUntilSignalled(startServers(resolveDataRoot(flags))))
}

async function startServers(dataRoot: string): Promise<SignalledServer> {
  const ports = nodePorts(createServerLog('factory'))
  const env = buildServerEnv(dataRoot, await readSettings(ports.disk, dataRoot), process.env)
  const gatewaySettings = readGatewaySettings(env, homedir())
  const gateway = await startGatewayProcess(gatewaySettings)
  const factory = await serveFactory({ dataRoot, env, ports, consoleDirectory: getConsoleDirectory() }).catch(
    async (error: unknown) => {
      await gateway.close()
      throw error
    },
  )
  printToStdout(
    `gateway listening on ${gateway.url}, with its state in ${gatewaySettings.stateDir}`,
    `console listening on ${factory.url}`,
  )
  if (factory.writeGate !== 'enabled') {
    const { detail, hint } = createApiError(factory.writeGate).body
    printToStderr(`note: ${detail}`, `hint: ${hint}`)
  }
  return { ...gateway, close: () => Promise.all([factory.close(), gateway.close()]) }
}

/** Derives the gateway's settings from `settings`, and completes each token pair. A variable that is set is kept. */
function buildServerEnv(dataRoot: string, settings: Settings, processEnv: Env): Env {
  const env = Object.fromEntries(Object.entries(processEnv).filter(([, value]) => value?.trim()))
  for (const [gatewayName, factoryName] of TOKEN_VARIABLE_PAIRS) {
    env[gatewayName] ??= env[factoryName]
    env[factoryName] ??= env[gatewayName]
    if (env[gatewayName]?.trim() !== env[factoryName]?.trim())
      throw new Failure('usage', `${gatewayName} and ${factoryName} differ`, 'give both the same value, or unset one')
  }
  env.GATEWAY_ACCOUNTS_FILE ??= getAccountsPath(dataRoot, settings) ?? undefined
  if (!env.GATEWAY_ACCOUNTS_FILE && !env.GATEWAY_ANTHROPIC_BASE_URL && !env.GATEWAY_ZAI_HARNESS_BASE_URL)
    throw new Failure(
      'usage',
      'there is no account to serve',
      'add one, for example with `hfroute account add anthropic --api-key-env ANTHROPIC_API_KEY`',
    )
  // Any other URL belongs to a reverse proxy, or would expose the gateway to the network without being asked to.
  const { protocol, hostname, port } = new URL(settings.gateway_base_url)
  if (protocol !== 'http:') return env
  env.GATEWAY_PORT ??= port || '80'
  if (isLoopback(hostname)) env.GATEWAY_HOST ??= hostname
  else if (!env.GATEWAY_HOST)
    throw new Failure(
      'usage',
      'gateway_base_url is not a loopback address',
      'set GATEWAY_HOST to listen on the network, or run `hfroute factory` if the gateway is on another host',
    )
  return env
}
