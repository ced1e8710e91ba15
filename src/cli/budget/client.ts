import { type Budget, type BudgetsView, type BudgetView, budgetFieldsSchema } from '../../protocol/budget.ts'
import type { ControlPlane } from '../control-plane.ts'

const BUDGETS_PATH = '/control/v3/budgets'

export const getBudgetPath = (id: string): string => `${BUDGETS_PATH}/${encodeURIComponent(id)}`

export const readBudgets = (controlPlane: ControlPlane, usageLimit?: number): Promise<BudgetsView> =>
  controlPlane.read<BudgetsView>(BUDGETS_PATH, usageLimit === undefined ? {} : { usage_limit: String(usageLimit) })

/** Returns the fields of `view` that an operator sets. */
export const toBudget = (view: BudgetView): Budget => budgetFieldsSchema.strip().parse(view)
