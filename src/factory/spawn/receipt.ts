import { formatMoney, formatPlural, formatTotalCost } from '../../protocol/format.ts'
import type { Receipt } from '../../protocol/mint.ts'
import type { LeaseResult, Route, TerminationReason } from './types.ts'

const TERMINATION_LABELS: Record<TerminationReason, string | null> = {
  exited: null,
  'timed-out': 'timed out',
  cancelled: 'cancelled',
  'output-limit': 'stopped at the output limit',
}

/** Formats one line with the model, account, policy, tokens and cost, then any errors and why the agent stopped. */
export function receiptLine({
  route,
  receipt,
  ending = 'exited',
}: LeaseResult & { ending?: TerminationReason }): string {
  const fields = [
    formatModels(route, receipt),
    formatAccounts(route, receipt),
    formatPolicyField(route),
    ...(receipt
      ? [...formatUsage(receipt), ...formatProblems(route, receipt)]
      : [route.account ? 'usage unknown' : 'not metered']),
    TERMINATION_LABELS[ending],
  ]
  return fields.filter(Boolean).join(' | ')
}

/** Returns `route` with the account that served it after a failover, and the model that an unenforced child used. */
export function applyReceipt(route: Route, receipt: Receipt | null): Route {
  if (!receipt) return route
  const { models, accounts } = receipt
  const isModelConfirmed = route.enforced || models.includes(route.model ?? '')
  return {
    ...route,
    model: isModelConfirmed ? route.model : (models[0] ?? route.model),
    account: accounts.find((account) => account !== route.account) ?? route.account,
  }
}

function formatModels({ model, enforced }: Route, receipt: Receipt | null): string {
  if (model === null) return 'model not named'
  if (!receipt?.models.length) return `model ${model}${enforced ? '' : ' (expected)'}`
  const requestedModels = [...new Set([model, ...receipt.models])]
  const otherModels = receipt.models_served.filter((servedModel) => !requestedModels.includes(servedModel))
  return `model ${requestedModels.join(', ')}${otherModels.length > 0 ? ` (served by ${otherModels.join(', ')})` : ''}`
}

function formatAccounts({ account, provider }: Route, receipt: Receipt | null): string {
  if (!account) return `direct${provider ? ` to ${provider}` : ''}`
  const earlierAccounts = receipt?.accounts.filter((servingAccount) => servingAccount !== account) ?? []
  return `account ${[...earlierAccounts, account].join(', ')}`
}

function formatPolicyField({ enforced, policyId, unenforcedPolicyId }: Route): string {
  if (enforced) return policyId ? `rule ${policyId}` : 'no rule, pinned'
  return `${unenforcedPolicyId ? `rule ${unenforcedPolicyId}` : 'no rule'}, not enforced`
}

const formatCost = (usd: number): string => formatMoney(usd, usd > 0 && usd < 0.001 ? 6 : 4)

function formatUsage(receipt: Receipt): Array<string | false> {
  const cachedTokens = receipt.cache_read_input_tokens + receipt.cache_creation_input_tokens
  return [
    `tokens ${receipt.input_tokens} in, ${receipt.output_tokens} out${cachedTokens > 0 ? `, ${cachedTokens} cache` : ''}`,
    `cost ${formatTotalCost(receipt, formatCost)}`,
    receipt.in_flight_requests > 0 && `${formatPlural(receipt.in_flight_requests, 'open request')} not counted`,
  ]
}

function formatProblems({ maxCostUsd }: Route, receipt: Receipt): Array<string | false> {
  const { aborted_by: abort, total_cost_usd: totalCost } = receipt
  const errors = Object.entries(receipt.upstream_errors).map(
    ([code, count]) => `${code} (${formatPlural(count, 'time')})`,
  )
  const refusals = Object.entries(receipt.refusals).map(([code, count]) => `${count} ${code}`)
  const isAtCostLimit = maxCostUsd !== undefined && totalCost >= maxCostUsd
  return [
    errors.length > 0 && `provider error ${errors.join(', ')}`,
    refusals.length > 0 && `gateway refused ${refusals.join(', ')}`,
    'budget-exhausted' in receipt.refusals &&
      (isAtCostLimit ? `stopped at its cost limit of ${formatMoney(maxCostUsd)}` : 'stopped by a budget'),
    abort !== null && `stopped by ${abort.actor}`,
  ]
}
