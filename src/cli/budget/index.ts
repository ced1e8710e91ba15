import { type Command, Option } from 'commander'
import { BUDGET_DIMENSIONS, BUDGET_PERIODS, type BudgetWriteResponse } from '../../protocol/budget.ts'
import { normalizeName } from '../../protocol/text.ts'
import { openControlPlane } from '../control-plane.ts'
import {
  collectValues,
  createDataRootOption,
  createIntegerParser,
  createJsonOption,
  formatExample,
  parseUsdOption,
} from '../options.ts'
import { printJson, printToStdout } from '../output.ts'
import { applyBudgets } from './apply.ts'
import { getBudgetPath } from './client.ts'
import { listBudgets } from './list.ts'
import { setBudget } from './set.ts'

/** Returns a parser that also accepts `none`, which clears the field. */
const extendParserWithNone =
  <Value>(parse: (text: string) => Value) =>
  (text: string): Value | 'none' =>
    normalizeName(text) === 'none' ? 'none' : parse(text)

async function removeBudget(id: string, flags: { dataRoot?: string; json?: boolean }): Promise<void> {
  const controlPlane = await openControlPlane(flags)
  const response = await controlPlane.write<BudgetWriteResponse>('DELETE', getBudgetPath(normalizeName(id)))
  if (flags.json) printJson(response)
  else printToStdout(`Removed budget ${normalizeName(id)}.`)
}

export function defineCommand(command: Command): void {
  const addSubcommand = (signature: string, summary: string) =>
    command.command(signature).description(summary).addOption(createDataRootOption()).addOption(createJsonOption())
  const parseRate = extendParserWithNone(createIntegerParser(1))

  command.addHelpText(
    'after',
    formatExample('hfroute budget set per-repo --limit 500 --per repo', 'hfroute budget list'),
  )
  addSubcommand('set <id>', 'Create a budget, or change the given fields of one')
    .option(
      '--limit <usd>',
      'US dollars for each period; 0 pauses all that matches',
      extendParserWithNone(parseUsdOption),
    )
    .addOption(new Option('--period <period>', 'when the spend resets (default: month)').choices(BUDGET_PERIODS))
    .addOption(new Option('--per <key>', 'a separate limit for each').choices([...BUDGET_DIMENSIONS, 'role', 'none']))
    .option('--repo <glob>', "only these repositories; repeatable; '*' for all", collectValues)
    .option('--role <glob>', 'only these principal ids; repeatable', collectValues)
    .option('--account <glob>', 'only these accounts; repeatable', collectValues)
    .option('--model <glob>', 'only these models; repeatable', collectValues)
    .option('--time-zone <zone>', 'the IANA time zone of the period (default: UTC)')
    .option('--max-concurrent <count>', 'requests that may be open at once', parseRate)
    .option('--max-per-minute <count>', 'requests a minute, for each gateway process', parseRate)
    .addOption(new Option('--warn-only', 'alert, but never refuse or delay a request').conflicts('refuse'))
    .option('--refuse', 'undo --warn-only')
    .addHelpText('after', formatExample("hfroute budget set team --limit '$1,500' --period week --repo 'acme/*'"))
    .action(setBudget)
  addSubcommand('apply <file>', 'Create or replace the budgets in a YAML or JSON file')
    .option('--prune', 'also remove the budgets that the file does not list')
    .addHelpText('after', formatExample('hfroute budget apply budgets.yaml'))
    .action(applyBudgets)
  addSubcommand('list', 'Show each budget with its spend, reservations and reset time')
    .option('--keys <count>', 'keys to show for each budget that has --per', createIntegerParser(1, 100_000))
    .action(listBudgets)
  addSubcommand('remove <id>', 'Remove a budget').action(removeBudget)
}
