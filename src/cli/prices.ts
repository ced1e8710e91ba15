import type { Command } from 'commander'
import { DEFAULT_MODEL_ALIASES } from '../factory/settings/schema.ts'
import { expandAlias } from '../factory/spawn/aliases.ts'
import { getCatalogId, listBuiltInModels } from '../gateway/pricing/catalog.ts'
import { readPriceTable } from '../gateway/pricing/price-file.ts'
import { buildPricesView } from '../gateway/pricing/price-view.ts'
import { nodePorts } from '../node/ports.ts'
import { Failure } from '../protocol/failure.ts'
import { type ModelPriceView, type PricesView, RATE_NAMES, type Rate, resolveRate } from '../protocol/prices.ts'
import { findNearestName } from '../protocol/suggest.ts'
import { normalizeName } from '../protocol/text.ts'
import { openControlPlane } from './control-plane.ts'
import { createDataRootOption, createJsonOption, formatExample } from './options.ts'
import { formatTable, printJson, printToStderr, printToStdout } from './output.ts'

const LISTED_RATE_NAMES = ['input_mtok', 'output_mtok', 'cache_read_mtok', 'cache_write_mtok'] as const
const UNITS_NOTE = 'Rates are US dollars per million tokens (_mtok), or per thousand searches (_kcount).'

interface PricesOptions {
  provider?: string
  file?: string
  json?: boolean
  dataRoot?: string
}

export function defineCommand(command: Command): void {
  command
    .argument('[model]', 'an alias, or a model id optionally followed by a mode such as :fast or :priority')
    .option('--provider <name>', 'show the rates at this provider', normalizeName)
    .option('--file <path>', 'check this prices file and show its result, without asking the gateway')
    .addOption(createJsonOption())
    .addOption(createDataRootOption())
    .addHelpText('after', formatExample('hfroute prices claude-opus-5-6', 'hfroute prices --file prices.yaml'))
    .action(showPrices)
}

async function readPricesView(model: string | undefined, options: PricesOptions): Promise<PricesView> {
  const { provider, file } = options
  const readLocalView = async (path: string | null) =>
    buildPricesView(
      await readPriceTable(nodePorts().disk, path),
      { models: model ? [expandAlias(model, DEFAULT_MODEL_ALIASES)] : [], provider },
      Date.now(),
    )
  if (file !== undefined) return readLocalView(file)
  try {
    const controlPlane = await openControlPlane(options)
    const query = { model: model && expandAlias(model, controlPlane.settings.model_aliases), provider }
    return await controlPlane.read<PricesView>('/control/v3/prices', query)
  } catch (error) {
    if (!(error instanceof Failure)) throw error
    const path = process.env.GATEWAY_PRICES_PATH?.trim() || null
    printToStderr(`warning: ${error.message}; showing the built-in rates${path ? ` with ${path}` : ''}`)
    return readLocalView(path)
  }
}

async function showPrices(model: string | undefined, options: PricesOptions): Promise<void> {
  const view = await readPricesView(model, options)
  if (view.models[0]?.priced === false) printNearestModel(view.models[0])
  if (options.json) printJson(view)
  else if (model) printToStdout(view.models.flatMap(formatModelRates), '', UNITS_NOTE)
  else {
    const rows = view.models.map(({ model: id, provider, rates }) => [
      id,
      provider,
      ...LISTED_RATE_NAMES.map((name) => formatRate(rates[name].rate, false)),
      [...new Set(LISTED_RATE_NAMES.map((name) => rates[name].source))].join(', '),
    ])
    printToStdout(
      formatTable([['model', 'provider', 'input', 'output', 'cache read', 'cache write', 'source'], ...rows]),
    )
    printToStdout('', 'Rates are US dollars per million tokens; + marks a higher rate for long prompts.')
  }
}

function printNearestModel({ model, provider }: ModelPriceView): void {
  const nearestModel = findNearestName(model, listBuiltInModels(getCatalogId(provider)))
  if (nearestModel) printToStderr(`note: the most similar model that has a rate is ${nearestModel}`)
}

function formatModelRates({ model, provider, priced, rates }: ModelPriceView): string[] {
  const rows = RATE_NAMES.map((name) => [name, formatRate(rates[name].rate, true), rates[name].source])
  const heading = priced
    ? `${model} at ${provider}`
    : `${model} has no rate at ${provider}, so its costs are estimates. Add it to the GATEWAY_PRICES_PATH file.`
  return [heading, ...formatTable([['rate', 'USD', 'source'], ...rows])]
}

function formatRate(rate: Rate, showsTiers: boolean): string {
  const formatNumber = (value: number) => value.toLocaleString('en-US', { maximumFractionDigits: 6 })
  const base = formatNumber(resolveRate(rate, 0))
  if (typeof rate === 'number') return base
  const tiers = rate.tiers.map(({ start, price }) => `${formatNumber(price)} above ${formatNumber(start)} tokens`)
  return showsTiers ? [base, ...tiers].join('; ') : `${base}+`
}
