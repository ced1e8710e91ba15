import { formatIsoTime } from '../../io/time.ts'
import type { Clock } from '../../ports.ts'
import { servesModel } from '../../protocol/account.ts'
import { MAX_MODEL_LENGTH } from '../../protocol/model.ts'
import type { PricesView } from '../../protocol/prices.ts'
import type { SpendResponse } from '../../protocol/spend.ts'
import { normalizeName } from '../../protocol/text.ts'
import type { GatewayClient } from '../gateway-client.ts'
import { formatList } from '../policy/format.ts'
import type { RoutingPolicy } from '../policy/schema.ts'
import type { Settings } from '../settings/schema.ts'
import { listGatewayAccounts } from '../spawn/account-selection.ts'
import { CODEX_ALIAS, expandAlias } from '../spawn/aliases.ts'
import { createPassedCheck, createWarningCheck, type DiagnosticCheck } from './check.ts'

const NAME = 'prices'
const WEEK_MS = 7 * 86_400_000
const REPORT_TIMEOUT_MS = 30_000
// Keeps the query below Node's 16 KB limit on request headers.
const MODELS_PER_QUERY = 40

/** Warns of each model without a rate that an alias, one of `policies` or the last week's ledger names. */
export async function checkPrices(
  gateway: GatewayClient,
  clock: Clock,
  settings: Settings,
  policies: readonly RoutingPolicy[],
): Promise<DiagnosticCheck[]> {
  const createReadWarning = (code: string) => [
    createWarningCheck(NAME, `cannot be checked (${code})`, 'upgrade the gateway, or see its log'),
  ]
  const since = formatIsoTime(clock.nowMs() - WEEK_MS).slice(0, 10)
  const spend = await gateway.readView<SpendResponse>('spend', { by: 'model', since }, REPORT_TIMEOUT_MS)
  if (spend.source_state !== 'available') return createReadWarning(spend.code)
  const sourcesByModel = listConfiguredModels(settings, policies)
  for (const { key, unpriced } of spend.data.groups)
    if (key && unpriced > 0) sourcesByModel.set(normalizeName(key), "last week's ledger")

  const unpricedModels = new Set<string>()
  const models = [...sourcesByModel.keys()].filter((model) => model !== '' && model.length <= MAX_MODEL_LENGTH)
  for (let index = 0; index < models.length; index += MODELS_PER_QUERY) {
    const query = new URLSearchParams(models.slice(index, index + MODELS_PER_QUERY).map((model) => ['model', model]))
    const request = { access: 'read', method: 'GET', path: `/control/v3/prices?${query}` } as const
    const prices = await gateway.sendControlRequest<PricesView>(request)
    if (prices.source_state !== 'available') return createReadWarning(prices.code)
    for (const { model, priced } of prices.data.models)
      if (!priced && sourcesByModel.has(model)) unpricedModels.add(model)
  }
  if (unpricedModels.size === 0) return [createPassedCheck(NAME, 'every alias and model in use has a rate')]
  const names = [...unpricedModels].map((model) => `${model} (${sourcesByModel.get(model)})`)
  const hint = 'add the rates to the file at GATEWAY_PRICES_PATH; `hfroute prices MODEL` shows what is assumed'
  return [createWarningCheck(NAME, `no rate, so costs are estimates: ${formatList(names)}`, hint)]
}

/** Maps each model that a metered account would serve to the alias or policy that names it. */
function listConfiguredModels(settings: Settings, policies: readonly RoutingPolicy[]): Map<string, string> {
  const { model_aliases: aliases } = settings
  const meteredAccounts = listGatewayAccounts(settings).filter(({ billing }) => billing === 'metered')
  const sourcesByModel = new Map<string, string>()
  const addModel = (name: string, source: string) => {
    const model = normalizeName(expandAlias(name, aliases))
    if (meteredAccounts.some((account) => servesModel(account, model))) sourcesByModel.getOrInsert(model, source)
  }
  const supportsCodex = meteredAccounts.some(({ apis }) => apis.includes('openai-responses'))
  for (const alias of [...Object.keys(aliases), ...(supportsCodex ? [CODEX_ALIAS] : [])])
    addModel(alias, `alias ${alias}`)
  for (const { id, action } of policies) {
    const mappedModels = action.requirement_map.flatMap((entry) => [
      entry.effective_model,
      ...(entry.fallback_models ?? []),
    ])
    for (const model of [...mappedModels, ...(action.additional_models ?? [])]) addModel(model, `policy ${id}`)
  }
  return sourcesByModel
}
