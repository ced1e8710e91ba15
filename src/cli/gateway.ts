import { homedir } from 'node:os'
import { getHeapSpaceStatistics, setFlagsFromString } from 'node:v8'
import type { Command } from 'commander'
import { type GatewaySettings, readGatewaySettings } from '../gateway/settings.ts'
import { formatExample } from './options.ts'
import { serveUntilSignalled } from './stop-signal.ts'

const SETTINGS_HELP = `
Settings come from the environment; docs/gateway.md lists them all.
  GATEWAY_CONTROL_TOKEN                    required; \`hfroute init\` prints one
  GATEWAY_OPERATOR_TOKEN                   allows budgets and account states to be set
  GATEWAY_ACCOUNTS_FILE                    the accounts; SIGHUP reloads it
  GATEWAY_ANTHROPIC_BASE_URL, _API_KEY     without that file, at least one of these two pairs
  GATEWAY_ZAI_HARNESS_BASE_URL, _API_KEY
  GATEWAY_HOST, GATEWAY_PORT               127.0.0.1, 8080
  GATEWAY_STATE_DIR                        ~/.hydraflow/gateway
  GATEWAY_GOVERNED_REPOS                   repositories that may use only bound keys
  GATEWAY_DATABASE_URL                     PostgreSQL, for more than one gateway`

const YOUNG_GENERATION_BYTES = 16 * 1024 * 1024

/**
 * Stops V8's young generation from growing once `startup` settles or it reaches `YOUNG_GENERATION_BYTES` (replaying a
 * long mint log would grow it to V8's limit). Request bodies are freed only when the young generation is collected, so
 * a large one retains tens of megabytes.
 */
function limitYoungGeneration<Result>(startup: Promise<Result>): Promise<Result> {
  const stopGrowth = () => {
    clearInterval(pollTimer)
    setFlagsFromString('--semi-space-growth-factor=1')
  }
  const pollTimer = setInterval(() => {
    const newSpace = getHeapSpaceStatistics().find(({ space_name }) => space_name === 'new_space')
    if (newSpace && newSpace.space_size >= YOUNG_GENERATION_BYTES) stopGrowth()
  }, 10)
  return startup.finally(stopGrowth)
}

export function defineCommand(command: Command): void {
  command
    .addHelpText('after', SETTINGS_HELP)
    .addHelpText(
      'after',
      formatExample(
        'export GATEWAY_ANTHROPIC_BASE_URL=https://api.anthropic.com GATEWAY_ANTHROPIC_API_KEY=…',
        'hfroute gateway',
      ),
    )
    .action(() => serveUntilSignalled(startGatewayProcess(readGatewaySettings(process.env, homedir()))))
}

/** Starts the gateway as the main work of this process, with its log on stderr. */
export async function startGatewayProcess(settings: GatewaySettings) {
  const [{ startGateway }, { createServerLog }, { nodePorts }] = await Promise.all([
    import('../gateway/gateway.ts'),
    import('../node/log.ts'),
    import('../node/ports.ts'),
  ])
  return limitYoungGeneration(startGateway({ settings, ports: nodePorts(createServerLog('gateway')) }))
}
