import type { Command } from 'commander'
import { runDiagnostics } from '../factory/doctor/diagnostics.ts'
import { nodePorts } from '../node/ports.ts'
import { createDataRootOption, createJsonOption, formatExample, resolveDataRoot } from './options.ts'
import { EXIT_REFUSED, EXIT_USAGE, formatTable, printJson, printToStdout } from './output.ts'

export function defineCommand(command: Command): void {
  command
    .addOption(createDataRootOption())
    .addOption(createJsonOption())
    .addHelpText('after', formatExample('hfroute doctor'))
    .action(async (flags: { dataRoot?: string; json?: boolean }) => {
      const checks = await runDiagnostics({ dataRoot: resolveDataRoot(flags), env: process.env, ports: nodePorts() })
      const failedChecks = checks.filter(({ status }) => status === 'fail')
      if (failedChecks.length > 0) process.exitCode = failedChecks[0]?.name === 'settings' ? EXIT_USAGE : EXIT_REFUSED
      if (flags.json) return printJson({ ok: failedChecks.length === 0, checks })
      const rows = checks.flatMap(({ status, name, detail, hint }) => [
        [status, name, detail],
        ...(hint ? [['', '', `hint: ${hint}`]] : []),
      ])
      printToStdout(
        formatTable(rows),
        '',
        failedChecks.length === 0 ? 'No check failed.' : `${failedChecks.length} of ${checks.length} checks failed.`,
      )
    })
}
