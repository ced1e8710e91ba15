import { truncateCodePoints } from '../../protocol/text.ts'
import { getHarness, getHarnessName, listSpawnApis } from '../harnesses/registry.ts'
import { findGatewayAccount, getUnboundModel } from './account-selection.ts'
import type { SpawnHost } from './host.ts'
import type { SpawnIntent } from './legacy-route.ts'
import type { SpawnPlanResult } from './plan.ts'
import { type RejectedPlan, rejectRoute } from './rejection.ts'

/** Returns a rejection if the program, as it is invoked, cannot follow the route in `result`. Otherwise `result`. */
export function checkLaunch(intent: SpawnIntent, host: SpawnHost, result: SpawnPlanResult): SpawnPlanResult {
  if (result.kind === 'refused') return result
  if (result.kind === 'direct') return checkDirectLaunch(intent, result.isDirectZai) ?? result

  const bypassOption = getHarness(intent).findBypassOption?.(result.argv)
  if (bypassOption)
    return rejectRoute(
      'option-bypasses-gateway',
      `with ${bypassOption}, ${getHarnessName(intent)} would not use the gateway`,
      `remove ${bypassOption}`,
    )
  if (result.kind === 'bound' || findGatewayAccount(intent, host, result.argv)) return result
  const model = truncateCodePoints(getUnboundModel(intent, host, result.argv), 128)
  return rejectRoute(
    'no-eligible-account',
    `no account serves ${model} on ${listSpawnApis(intent).join(' or ')} for ${host.repo.name}`,
    'name another model, or add an account with `hfroute account add`',
    'held',
  )
}

function checkDirectLaunch(intent: SpawnIntent, isDirectZai: boolean): RejectedPlan | null {
  if (intent.maxCostUsd !== undefined)
    return rejectRoute(
      'max-cost-needs-gateway',
      'only the gateway can enforce a cost limit, and this spawn does not go through it',
      'add --provider gateway, or remove --max-cost',
    )
  if (!isDirectZai || getHarness(intent).readsAnthropicEnv) return null
  const cause = `${getHarnessName(intent)} cannot use the provider zai`
  return rejectRoute('provider-needs-claude-code', cause, 'use the provider gateway, with a z.ai account')
}
