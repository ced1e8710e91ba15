import type { Command } from 'commander'
import { createApiError } from '../factory/api/errors.ts'
import { serveFactory } from '../factory/api/server.ts'
import { getConsoleDirectory } from '../node/console-directory.ts'
import { createServerLog } from '../node/log.ts'
import { nodePorts } from '../node/ports.ts'
import { createDataRootOption, formatExample, resolveDataRoot } from './options.ts'
import { printToStderr, printToStdout } from './output.ts'
import { waitForStopSignal } from './stop-signal.ts'

export function defineCommand(command: Command): void {
  command
    .addOption(createDataRootOption())
    .addHelpText('after', '\nIt listens on dashboard_host and dashboard_port in hfroute.json.')
    .addHelpText('after', formatExample('HYDRAFLOW_OPERATOR_TOKEN=hfop_… hfroute factory'))
    .action(async (options: { dataRoot?: string }) => {
      const stopRequested = waitForStopSignal()
      const factory = await serveFactory({
        dataRoot: resolveDataRoot(options),
        env: process.env,
        ports: nodePorts(createServerLog('factory')),
        consoleDirectory: getConsoleDirectory(),
      })
      printToStdout(`factory listening on ${factory.url}`)
      if (factory.writeGate !== 'enabled') {
        const { detail, hint } = createApiError(factory.writeGate).body
        printToStderr(`note: ${detail}`, `hint: ${hint}`)
      }
      await stopRequested
      await factory.close()
    })
}
