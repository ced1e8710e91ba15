import type { Command } from 'commander'
import { addRepository, getSettingsPath } from '../factory/settings/settings.ts'
import { nodePorts } from '../node/ports.ts'
import { Failure } from '../protocol/failure.ts'
import { parseRepository } from '../protocol/repo.ts'
import { generateControlToken, generateOperatorToken } from '../protocol/tokens.ts'
import { createDataRootOption, createJsonOption, formatExample, resolveDataRoot } from './options.ts'
import { printJson, printToStderr, printToStdout } from './output.ts'

export function defineCommand(command: Command): void {
  command
    .argument('<owner/repo>', 'the repository whose agents will be routed, or its git URL')
    .addOption(createDataRootOption())
    .addOption(createJsonOption())
    .addHelpText('after', '\nOnly the export lines go to stdout. The tokens are stored nowhere.')
    .addHelpText('after', formatExample('eval "$(hfroute init acme/project-x)"'))
    .action(runInitCommand)
}

async function runInitCommand(repoArgument: string, flags: { dataRoot?: string; json?: boolean }): Promise<void> {
  const repo = parseRepository(repoArgument)
  // The message omits `repoArgument`, because a pasted clone URL can contain a password.
  if (!repo)
    throw new Failure('usage', 'the repository argument must have the form owner/repo', 'write it like acme/project-x')
  const ports = nodePorts()
  const dataRoot = resolveDataRoot(flags)
  const path = getSettingsPath(dataRoot)
  const outcome = await addRepository(ports, dataRoot, repo)

  const controlToken = generateControlToken(ports.entropy)
  const operatorToken = generateOperatorToken(ports.entropy)
  const env = {
    HYDRAFLOW_OPERATOR_TOKEN: operatorToken,
    HYDRAFLOW_GATEWAY_CONTROL_TOKEN: controlToken,
    GATEWAY_CONTROL_TOKEN: controlToken,
    GATEWAY_OPERATOR_TOKEN: operatorToken,
  }
  if (flags.json) return printJson({ repo, settings_path: path, outcome, env })

  const messagesByOutcome = {
    created: `Created ${path} with ${repo}. The fleet ratchet is on, so Claude Code spawns go through the gateway.`,
    added: `Added ${repo} to ${path}.`,
    present: `${path} already lists ${repo}.`,
  }
  printToStderr(messagesByOutcome[outcome])
  printToStdout(Object.entries(env).map(([name, token]) => `export ${name}=${token}`))
  printToStderr(
    outcome === 'created'
      ? 'The tokens are stored nowhere. Export them, then run `hfroute account add` and `hfroute serve`.'
      : 'The tokens are new and stored nowhere. Running servers accept only the tokens they started with.',
  )
}
