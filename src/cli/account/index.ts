import { type Command, Option } from 'commander'
import { type AccountState, AUTH_STYLES, PROVIDER_DEFAULTS } from '../../protocol/account.ts'
import type { AccountStateResponse } from '../../protocol/views.ts'
import { openControlPlane } from '../control-plane.ts'
import { collectValues, createDataRootOption, createJsonOption, formatExample } from '../options.ts'
import { printJson, printToStdout } from '../output.ts'
import { runAddCommand } from './add.ts'
import { listAccounts } from './list.ts'

const STATE_COMMANDS: Record<string, [state: AccountState, summary: string, effect: string]> = {
  enable: ['enabled', 'Let an account take leases and requests again', 'It accepts leases and requests.'],
  drain: ['draining', 'Give an account no new lease', 'It gets no new lease, and running agents keep using it.'],
  disable: [
    'disabled',
    'Send an account no further request',
    'It gets no further request; running agents fail over if their policy allows, and are refused otherwise.',
  ],
}

export function defineCommand(command: Command): void {
  const addSubcommand = (name: string, summary: string, ...examples: string[]) =>
    command
      .command(name)
      .description(summary)
      .addOption(createDataRootOption())
      .addOption(createJsonOption())
      .addHelpText('after', formatExample(...examples.map((example) => `hfroute account ${example}`)))
  command.addHelpText('after', formatExample('hfroute account add anthropic --api-key-env ANTHROPIC_API_KEY'))

  addSubcommand(
    'add <id>',
    'Add an account to the accounts file',
    'add anthropic --api-key-env ANTHROPIC_API_KEY',
    'add backup --provider anthropic --api-key-file backup.key',
    "add vllm --api-key-env VLLM_KEY --base-url http://127.0.0.1:8000/v1 --api openai-chat --model '*'",
  )
    .option('--provider <name>', `${Object.keys(PROVIDER_DEFAULTS).join(', ')}, or any other name (default: the id)`)
    .addOption(new Option('--api-key-env <name>', "the gateway's variable that holds the key").conflicts('apiKeyFile'))
    .option('--api-key-file <path>', 'the file that holds the key; SIGHUP reads it again')
    .option('--base-url <url>', "with /v1 for OpenAI's APIs, without it for Anthropic's")
    .option('--api <names>', 'anthropic-messages, or openai-responses and/or openai-chat', collectValues)
    .option('--model <globs>', 'the models that the account serves', collectValues)
    .option('--repo <globs>', 'the repositories that may spend on it (default: all)', collectValues)
    .addOption(new Option('--auth <style>', 'the header that carries the key').choices(AUTH_STYLES))
    .option('--flat-rate', 'a subscription: requests cost 0')
    .action(runAddCommand)

  addSubcommand('list', "Show the gateway's accounts with their state and health", 'list').action(listAccounts)

  for (const [name, [state, summary, effect]] of Object.entries(STATE_COMMANDS))
    addSubcommand(`${name} <id>`, summary, `${name} anthropic`).action(
      async (id: string, flags: { dataRoot?: string; json?: boolean }) => {
        const path = `/control/v3/accounts/${encodeURIComponent(id.trim().toLowerCase())}/state`
        const response = await (await openControlPlane(flags)).write<AccountStateResponse>('PUT', path, { state })
        if (flags.json) printJson(response)
        else printToStdout(`${response.account_id} is ${response.state}. ${effect}`)
      },
    )
}
