import { constants } from 'node:os'
import { quoteShellArgument } from '../../protocol/shell.ts'
import { printToStdout, reportError } from '../output.ts'
import { AGENT_ARGV, type DemoEnvironment, REPO, startDemoEnvironment } from './environment.ts'
import { generateHistory, HISTORY_MS } from './history.ts'
import { startBackgroundTraffic } from './traffic.ts'
import { runWalkthrough } from './walkthrough.ts'

/**
 * Runs the demo. `command` is the command line that starts hfroute. Unless `once` is set, the servers run until a
 * signal terminates the process.
 */
export async function runDemo(command: string, { once }: { once?: boolean }): Promise<void> {
  // No graceful shutdown is needed, but termination by a signal would skip the exit hook that removes the data root.
  let isServing = false
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const)
    process.on(signal, () => process.exit(isServing ? 0 : 128 + constants.signals[signal]))

  try {
    const environment = await startDemoEnvironment(once ? 0 : HISTORY_MS)
    printToStdout(
      `A real gateway (${environment.gatewayUrl}) and factory (${environment.factoryUrl}), with a mock provider.`,
    )
    await runWalkthrough(environment)
    if (!once) await startInteractiveDemo(environment, command)
    isServing = !once
    if (isServing) return
    const nextCommands = ['demo', 'sim replay racing-mint --seed 7', 'init <owner/repo>']
    printToStdout(
      '',
      'Try next:',
      nextCommands.map((args) => `  ${command} ${args}`),
    )
    await environment.close()
  } catch (error) {
    // Servers and background agents that have already started would keep the process alive.
    process.exit(reportError(error))
  }
}

async function startInteractiveDemo(environment: DemoEnvironment, command: string): Promise<void> {
  await generateHistory(environment)
  await startBackgroundTraffic(environment)
  const variables = Object.entries({ HYDRAFLOW_DATA_ROOT: environment.dataRoot, ...environment.tokens })
  printToStdout(
    '',
    'Try next, in another terminal (these tokens are valid until the demo exits):',
    variables.map(([name, value]) => `  export ${name}=${quoteShellArgument(value)}`),
    `  ${command} policy matrix --repo ${REPO}`,
    `  ${command} budget list`,
    `  ${command} lease list`,
    `  ${command} run --repo ${REPO} --role implementer -- ${AGENT_ARGV.map(quoteShellArgument).join(' ')}`,
    `  ${command} spend --by policy`,
    `  ${command} sim replay racing-mint --seed 7`,
    '',
    'The console has 14 days of mock traffic, and a looping agent to stop before it reaches its cap.',
    'To make a change there, paste the operator token. Ctrl-C ends the demo.',
    `Console: ${environment.factoryUrl}/`,
  )
}
