import { constants } from 'node:os'
import { isatty } from 'node:tty'
import { type Command, InvalidArgumentError, Option } from 'commander'
import { HARNESS_NAMES } from '../factory/harnesses/registry.ts'
import { SPAWN_PROVIDERS } from '../factory/settings/schema.ts'
import { MAX_TIMEOUT_SECONDS } from '../factory/spawn/intent.ts'
import { receiptLine } from '../factory/spawn/receipt.ts'
import { createSpawner, type RunOptions, SpawnRefused, type SpawnResult } from '../factory/spawn/spawner.ts'
import { nodePorts } from '../node/ports.ts'
import { API_NAMES } from '../protocol/api.ts'
import { CAPABILITIES } from '../protocol/model.ts'
import {
  createDataRootOption,
  createIntegerParser,
  createRepoOption,
  formatExample,
  parseUsdOption,
  resolveDataRoot,
} from './options.ts'
import { printToStderr, reportError } from './output.ts'

const EXIT_TIMED_OUT = 124
const EXIT_NOT_LAUNCHED = 125
// The same exit codes as shells, `env` and `timeout` use.
const LAUNCH_EXIT_CODES: Record<string, number> = { 'program-not-executable': 126, 'program-not-found': 127 }

// A SIGUSR1 listener also prevents Node from starting its debugger in a process that holds the control token.
const FORWARDED_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT', 'SIGUSR1', 'SIGUSR2'] as const

interface RunFlags
  extends Pick<
    RunOptions,
    'repo' | 'role' | 'provider' | 'capability' | 'creditFailover' | 'issue' | 'pr' | 'harness' | 'api'
  > {
  dataRoot?: string
  oneShot?: boolean
  director?: boolean
  timeout?: number
  maxCost?: number
}

export function defineCommand(command: Command): void {
  command
    .usage('[options] -- <argv...>')
    .argument('<argv...>', 'the agent and its arguments')
    .passThroughOptions()
    .addOption(createRepoOption())
    .option('--role <principal>', 'a role such as implementer, or any name that policies use (default: agent)')
    .addOption(new Option('--provider <name>', 'overrides role_providers').choices(SPAWN_PROVIDERS))
    .addOption(
      new Option('--capability <name>', 'the capability requested by a command with no --model').choices(CAPABILITIES),
    )
    .addOption(new Option('--one-shot', 'a single prompt and response').conflicts('director'))
    .option('--director', 'the agent that directs the others; it has no worker role')
    .option('--credit-failover', 'Anthropic credit has run out: use the failover model')
    .option(
      '--timeout <seconds>',
      'stop the agent after this many seconds',
      createIntegerParser(1, MAX_TIMEOUT_SECONDS),
    )
    .option('--max-cost <usd>', 'refuse further requests once the agent has spent this much', parseMaxCost)
    .addOption(new Option('--harness <name>', 'the agent behind a wrapper command').choices(HARNESS_NAMES))
    .addOption(new Option('--api <name>', 'the API that the program calls, if it can call several').choices(API_NAMES))
    .option('--issue <number>', 'charge the spend to this issue', createIntegerParser(1))
    .option('--pr <number>', 'charge the spend to this pull request', createIntegerParser(1))
    .addOption(createDataRootOption())
    .addHelpText(
      'after',
      "\nExits with the agent's code; 124 on timeout, 125 if refused, 127 if the program is missing.",
    )
    .addHelpText(
      'after',
      formatExample('hfroute run --role implementer --issue 42 -- claude -p "Fix the failing test"'),
    )
    .action(runAgent)
}

function parseMaxCost(text: string): number {
  const usd = parseUsdOption(text)
  if (usd > 0) return usd
  throw new InvalidArgumentError('Expected an amount greater than 0.')
}

async function runAgent(argv: string[], flags: RunFlags): Promise<void> {
  const { dataRoot, oneShot, director, timeout, maxCost, ...request } = flags
  // Ignore errors on a closed stderr (after SIGHUP, for example), so that the process lives to revoke the key.
  process.stderr.on('error', () => {})
  const spawner = createSpawner({ dataRoot: resolveDataRoot({ dataRoot }), env: process.env, ports: nodePorts() })
  const signalForwarder = forwardSignals()
  const options: RunOptions = {
    ...request,
    argv,
    timeoutSeconds: timeout,
    maxCostUsd: maxCost,
    stdio: 'inherit',
    signal: signalForwarder.signal,
    onLaunch: signalForwarder.onLaunch,
    onWarning: (warning) => printToStderr(`hfroute: warning: ${warning}`),
  }
  try {
    const result = await (oneShot
      ? spawner.oneShot(options)
      : director
        ? spawner.director(options)
        : spawner.run(options))
    if (!('route' in result)) throw result.refusal
    reportResult(result, signalForwarder.stop)
  } catch (error) {
    if (!(error instanceof SpawnRefused)) throw error
    reportError(error)
    const cancelSignal = error.reason === 'cancelled' ? (signalForwarder.signal.reason as NodeJS.Signals) : null
    process.exitCode = cancelSignal
      ? 128 + constants.signals[cancelSignal]
      : (LAUNCH_EXIT_CODES[error.reason] ?? EXIT_NOT_LAUNCHED)
  } finally {
    signalForwarder.stop()
  }
}

function reportResult(result: SpawnResult, stopForwarding: () => void): void {
  printToStderr(`hfroute: ${receiptLine(result)}`)
  process.exitCode = result.ending === 'timed-out' ? EXIT_TIMED_OUT : result.exitCode
  if (result.signal !== 'SIGINT' || !isatty(2)) return
  // Re-raise SIGINT: a shell exits a loop on Ctrl-C only if the command was terminated by that signal.
  stopForwarding()
  process.kill(process.pid, 'SIGINT')
}

/**
 * Before launch, any signal cancels the spawn. After launch, signals are forwarded to the child, and SIGTERM escalates
 * to SIGKILL.
 */
function forwardSignals() {
  const abortController = new AbortController()
  let child: { signal(name: NodeJS.Signals): void } | undefined
  const forwardSignal = (name: NodeJS.Signals) => {
    if (child && name !== 'SIGTERM') child.signal(name)
    else abortController.abort(name)
  }
  for (const name of FORWARDED_SIGNALS) process.on(name, forwardSignal)
  return {
    signal: abortController.signal,
    onLaunch(launchedChild: typeof child) {
      child = launchedChild
    },
    stop() {
      for (const name of FORWARDED_SIGNALS) process.off(name, forwardSignal)
    },
  }
}
