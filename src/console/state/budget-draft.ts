import { type Budget, budgetFieldsSchema, budgetSchema } from '../../protocol/budget.ts'
import { parseUsd } from '../../protocol/format.ts'
import { trimAndDropEmpty } from './draft.ts'
import { createListMerger, createObjectMerger } from './merge.ts'

type NumberField = 'limit_usd' | 'max_concurrent_requests' | 'max_requests_per_minute'

/** A budget as form state: flat, with text exactly as it was typed. */
export type BudgetDraft = Omit<Budget, NumberField | 'match' | 'alert_percents'> &
  Budget['match'] &
  Record<NumberField, string> & { alert_percents: string[] }

export type BudgetProblems = Partial<Record<keyof BudgetDraft, string>>

const formatNumber = (value: number | null) =>
  value?.toLocaleString('en', { useGrouping: false, maximumFractionDigits: 20 }) ?? ''

/** Copies the fields by name, because a `BudgetView` has more. */
export const toBudgetDraft = (budget: Budget): BudgetDraft => ({
  id: budget.id,
  limit_usd: formatNumber(budget.limit_usd),
  period: budget.period,
  time_zone: budget.time_zone,
  ...budget.match,
  per: budget.per,
  action: budget.action,
  alert_percents: budget.alert_percents.map(String),
  max_concurrent_requests: formatNumber(budget.max_concurrent_requests),
  max_requests_per_minute: formatNumber(budget.max_requests_per_minute),
})

export const createEmptyBudgetDraft = (): BudgetDraft => ({
  ...toBudgetDraft(budgetFieldsSchema.parse({ id: 'new' })),
  id: '',
})

export const normalizeBudgetDraft = (draft: BudgetDraft): BudgetDraft => ({
  ...draft,
  id: draft.id.trim(),
  repo_ids: trimAndDropEmpty(draft.repo_ids),
  principal_ids: trimAndDropEmpty(draft.principal_ids),
  account_ids: trimAndDropEmpty(draft.account_ids),
  models: trimAndDropEmpty(draft.models),
  alert_percents: trimAndDropEmpty(draft.alert_percents),
})

const parseInteger = (text: string): number => (/^\d+$/.test(text.trim()) ? Number(text) : Number.NaN)
const parseOptional = (text: string, parse: (text: string) => number | null) =>
  text.trim() === '' ? null : (parse(text) ?? Number.NaN)

/** Converts `draft` to a budget, or returns its problems by field. */
export function validateBudgetDraft(draft: BudgetDraft): { budget: Budget | null; problems: BudgetProblems } {
  const { repo_ids, principal_ids, account_ids, models, ...fields } = normalizeBudgetDraft(draft)
  const { data, error } = budgetSchema.safeParse({
    ...fields,
    match: { repo_ids, principal_ids, account_ids, models },
    limit_usd: parseOptional(fields.limit_usd, parseUsd),
    alert_percents: fields.alert_percents.map((text) => parseInteger(text.replace(/%$/, ''))),
    max_concurrent_requests: parseOptional(fields.max_concurrent_requests, parseInteger),
    max_requests_per_minute: parseOptional(fields.max_requests_per_minute, parseInteger),
  })
  const problems: BudgetProblems = {}
  for (const { path, message } of error?.issues ?? [])
    problems[(path[0] === 'match' ? path[1] : path[0]) as keyof BudgetDraft] ??= message
  return { budget: data ?? null, problems }
}

const mergeWildcardList = createListMerger<string>({ isEmptyWildcard: true })

export const mergeBudgetVersions = createObjectMerger<BudgetDraft>({
  repo_ids: mergeWildcardList,
  principal_ids: mergeWildcardList,
  account_ids: mergeWildcardList,
  models: mergeWildcardList,
  alert_percents: createListMerger(),
})
