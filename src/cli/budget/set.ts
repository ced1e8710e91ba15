import {
  type Budget,
  type BudgetDimension,
  type BudgetInput,
  type BudgetPeriod,
  type BudgetWriteResponse,
  budgetSchema,
} from '../../protocol/budget.ts'
import { describeBudgetLimits, describeBudgetMatch } from '../../protocol/budget-format.ts'
import { Failure } from '../../protocol/failure.ts'
import { normalizeName } from '../../protocol/text.ts'
import { openControlPlane } from '../control-plane.ts'
import { printJson, printToStdout } from '../output.ts'
import { getBudgetPath, readBudgets, toBudget } from './client.ts'
import { formatUsageTable } from './list.ts'
import { warnOfUnknownNames } from './unknown-names.ts'

interface SetFlags {
  dataRoot?: string
  json?: boolean
  limit?: number | 'none'
  period?: BudgetPeriod
  per?: BudgetDimension | 'role' | 'none'
  repo?: string[]
  role?: string[]
  account?: string[]
  model?: string[]
  timeZone?: string
  maxConcurrent?: number | 'none'
  maxPerMinute?: number | 'none'
  warnOnly?: boolean
  refuse?: boolean
}

const FLAG_BY_FIELD: Record<string, string> = {
  id: 'the budget id',
  limit_usd: '--limit',
  time_zone: '--time-zone',
  repo_ids: '--repo',
  principal_ids: '--role',
  account_ids: '--account',
  models: '--model',
  max_concurrent_requests: '--max-concurrent',
  max_requests_per_minute: '--max-per-minute',
}

/** An absent flag keeps the field of `existing`, so that raising a limit cannot change what it applies to. */
function buildBudget(id: string, flags: SetFlags, existing: Budget | undefined): Budget {
  const selectValue = <Value>(flag: Value | 'none' | undefined, current: Value | null | undefined) =>
    flag === 'none' ? null : (flag ?? current)
  const selectPatterns = (flag: string[] | undefined, current: string[] | undefined) =>
    flag?.includes('*') ? [] : (flag ?? current)
  const input: BudgetInput = {
    ...existing,
    id,
    limit_usd: selectValue<number>(flags.limit, existing?.limit_usd),
    period: flags.period ?? existing?.period,
    time_zone: flags.timeZone ?? existing?.time_zone,
    match: {
      repo_ids: selectPatterns(flags.repo, existing?.match.repo_ids),
      principal_ids: selectPatterns(flags.role, existing?.match.principal_ids),
      account_ids: selectPatterns(flags.account, existing?.match.account_ids),
      models: selectPatterns(flags.model, existing?.match.models),
    },
    per: selectValue<BudgetDimension>(flags.per === 'role' ? 'principal' : flags.per, existing?.per),
    action: flags.warnOnly ? 'warn' : flags.refuse ? 'refuse' : existing?.action,
    max_concurrent_requests: selectValue<number>(flags.maxConcurrent, existing?.max_concurrent_requests),
    max_requests_per_minute: selectValue<number>(flags.maxPerMinute, existing?.max_requests_per_minute),
  }
  const { data, error } = budgetSchema.safeParse(input)
  if (data) return data
  const { path = [], message = '' } = error.issues[0] ?? {}
  const cause = `${path.findLast((segment) => typeof segment === 'string')} ${message}`
    .replace('action is warn', '--warn-only is given')
    .replace(/^\w+|max_\w+/g, (field) => FLAG_BY_FIELD[field] ?? field)
  throw new Failure('usage', cause, 'for example: hfroute budget set monthly --limit 500')
}

export async function setBudget(typedId: string, flags: SetFlags): Promise<void> {
  const id = normalizeName(typedId)
  // Check the flags first, so that a usage error does not depend on the gateway.
  buildBudget(id, { ...flags, limit: typeof flags.limit === 'number' ? flags.limit : 0 }, undefined)
  const controlPlane = await openControlPlane(flags)
  const { revision, budgets } = await readBudgets(controlPlane, 0)
  const existing = budgets.find((budget) => budget.id === id)
  const budget = buildBudget(id, flags, existing && toBudget(existing))
  // The merge is valid only for the revision that was read.
  const body = existing ? { ...budget, expected_revision: revision } : budget
  const response = await controlPlane.write<BudgetWriteResponse>('PUT', getBudgetPath(id), body)
  await warnOfUnknownNames(controlPlane, [budget])
  if (flags.json) return printJson(response)
  printToStdout(
    `${existing ? 'Updated' : 'Created'} budget ${id}: ${describeBudgetLimits(budget)}, for ${describeBudgetMatch(budget)}.`,
    response.budget?.usage.length ? formatUsageTable([response.budget]) : [],
  )
}
