import { type Command, InvalidArgumentError, Option } from 'commander'
import { Failure } from '../protocol/failure.ts'
import { numberFilterSchema, SPEND_DIMENSIONS, type SpendDimension, type SpendResponse } from '../protocol/spend.ts'
import { formatSpendCsv } from '../protocol/spend-csv.ts'
import { buildSuggestionHint } from '../protocol/suggest.ts'
import { normalizeName } from '../protocol/text.ts'
import { openControlPlane } from './control-plane.ts'
import { createDataRootOption, createIntegerParser, createJsonOption, formatExample } from './options.ts'
import { printJson, printToStderr, printToStdout } from './output.ts'
import { assertKnownRepository, resolveRepoFilter } from './repo-filter.ts'
import { formatSpendNotes, formatSpendTable } from './spend-format.ts'
import { parseTimeOption } from './time-option.ts'

/** After an upgrade or a price change, a report waits until the gateway has read the entire ledger. */
const REPORT_TIMEOUT_MS = 300_000

interface SpendOptions {
  by: SpendDimension
  since?: string
  until?: string
  repo?: string
  role?: string
  account?: string
  budget?: string
  issue?: number
  pr?: number
  top?: number
  csv?: boolean
  json?: boolean
  dataRoot?: string
}

export function defineCommand(command: Command): void {
  command
    .addOption(new Option('--by <key>', 'the dimension to group by').choices(SPEND_DIMENSIONS).default('repo'))
    .option(
      '--since <when>',
      'a UTC date, a time with its offset, or an age such as 90m, 24h, 7d or 2w',
      parseTimeOption,
    )
    .option('--until <when>', 'exclusive end of the range, in the format of --since', parseTimeOption)
    .option('--repo <owner/repo>', 'only this repository')
    .option('--pr <number>', 'only this pull request', parseNumberOption)
    .option('--issue <number>', 'only this issue', parseNumberOption)
    .option('--role <id>', 'only this role or principal')
    .option('--account <id>', 'only this provider account')
    .option('--budget <id>', 'only the requests that this budget matches')
    .addOption(
      new Option('--top <count>', 'list only the costliest groups')
        .argParser(createIntegerParser(1, 100_000))
        .conflicts('csv'),
    )
    .addOption(new Option('--csv', 'print CSV that is safe to open in a spreadsheet').conflicts('json'))
    .addOption(createJsonOption())
    .addOption(createDataRootOption())
    .addHelpText(
      'after',
      formatExample(
        'hfroute spend --by model --since 7d',
        'hfroute spend --repo acme/project-x --pr 123 --by role',
        'hfroute spend --by issue --csv > spend.csv',
      ),
    )
    .action(showSpendReport)
}

function parseNumberOption(text: string): number {
  const { data } = numberFilterSchema.safeParse(text.trim())
  if (data !== undefined) return data
  throw new InvalidArgumentError('Give a number, such as 123.')
}

async function showSpendReport({ csv, json, dataRoot, ...filters }: SpendOptions): Promise<void> {
  const { since, until } = filters
  if (since && until && since > until)
    throw new Failure('usage', `--since ${since} is after --until ${until}`, 'for example: --since 14d --until 7d')
  const controlPlane = await openControlPlane({ dataRoot })
  const { settings } = controlPlane
  const readSpend = (query: Omit<SpendOptions, 'csv' | 'json'>) =>
    controlPlane.read<SpendResponse>('/control/v2/spend', query, REPORT_TIMEOUT_MS)
  const listKeys = async (by: SpendDimension) => (await readSpend({ by })).groups.flatMap(({ key }) => key ?? [])

  const repo = filters.repo === undefined ? undefined : resolveRepoFilter(settings, filters.repo)
  const spend = await readSpend({ ...filters, repo })
  if (spend.total.requests === 0) {
    if (repo) await assertKnownRepository(settings, repo, () => listKeys('repo'))
    for (const dimension of ['role', 'account'] as const) {
      const name = normalizeName(filters[dimension] ?? '')
      const knownNames = name ? await listKeys(dimension) : []
      if (knownNames.length > 0 && !knownNames.includes(name))
        printToStderr(`note: the ledger has no ${dimension} "${name}"; ${buildSuggestionHint(name, knownNames)}`)
    }
  }

  if (json) return printJson(spend)
  printToStdout(csv ? formatSpendCsv(spend) : formatSpendTable(spend))
  // With `--csv`, notes go to stderr so that stdout contains only the table.
  const printNotes = csv ? printToStderr : printToStdout
  printNotes(formatSpendNotes(spend))
}
