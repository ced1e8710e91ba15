import type { BudgetsView } from '../../protocol/budget.ts'
import { formatPlural } from '../../protocol/format.ts'
import type { GatewayClient } from '../gateway-client.ts'
import { formatList } from '../policy/format.ts'
import { createPassedCheck, createWarningCheck, type DiagnosticCheck } from './check.ts'

export async function checkBudgets(gateway: GatewayClient): Promise<DiagnosticCheck[]> {
  const name = 'budgets'
  const request = { access: 'read', method: 'GET', path: '/control/v3/budgets', query: { usage_limit: 1 } } as const
  const response = await gateway.sendControlRequest<BudgetsView>(request)
  if (response.source_state !== 'available')
    return [createWarningCheck(name, `cannot be read (${response.code})`, 'upgrade the gateway, or see its log')]
  const limits = response.data.budgets.filter(({ limit_usd, action }) => limit_usd !== null && action === 'refuse')
  if (limits.length === 0)
    return [
      createWarningCheck(
        name,
        'no budget limits spend',
        'set one, for example `hfroute budget set monthly --limit 500`',
      ),
    ]
  // `usage` starts with the key that has spent most.
  const exhaustedIds = limits
    .filter(({ limit_usd, usage }) => (usage[0]?.spent_usd ?? 0) >= (limit_usd ?? 0))
    .map(({ id }) => id)
  if (exhaustedIds.length === 0)
    return [createPassedCheck(name, `${formatPlural(limits.length, 'limit')}, none exhausted`)]
  const hint = '`hfroute budget list` shows the spend and the reset time'
  return [createWarningCheck(name, `exhausted, so matching requests are refused: ${formatList(exhaustedIds)}`, hint)]
}
