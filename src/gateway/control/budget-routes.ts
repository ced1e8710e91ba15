import * as z from 'zod'
import { createJsonResponse } from '../../io/http-server.ts'
import {
  type Budget,
  type BudgetsView,
  type BudgetWriteResponse,
  budgetIdSchema,
  budgetWriteSchema,
  MAX_BUDGETS,
} from '../../protocol/budget.ts'
import { redactText } from '../../protocol/secrets.ts'
import { buildSuggestionHint } from '../../protocol/suggest.ts'
import type { GatewayContext } from './context.ts'
import type { RouteRequest, Routes } from './control-plane.ts'
import { ControlApiError, parseRequestInput, readRequestBody } from './response.ts'
import { createIntegerSchema, createViewRoute } from './view-routes.ts'

const DEFAULT_USAGE_LIMIT = 100

const listQuerySchema = z.object({
  id: z.string().optional(),
  usage_limit: createIntegerSchema(DEFAULT_USAGE_LIMIT, 0, 100_000),
})
const paramsSchema = z.object({ id: budgetIdSchema })
const deleteQuerySchema = z.strictObject({
  expected_revision: createIntegerSchema(0, 0, Number.MAX_SAFE_INTEGER).unwrap().optional(),
})

export function createUnknownBudgetError(id: string, budgets: ReadonlyMap<string, Budget>): ControlApiError {
  const hint = budgets.size > 0 ? `; ${buildSuggestionHint(id, [...budgets.keys()])}` : ''
  return new ControlApiError('not-found', `the gateway has no such budget${hint}`)
}

export function createBudgetRoutes({ settings, ports, storage: { operatorState }, budgets }: GatewayContext): Routes {
  const getBudgets = () => operatorState.getRecords<Budget>('budget')

  async function getBudgetsView({ id, usage_limit }: z.output<typeof listQuerySchema>): Promise<BudgetsView> {
    await operatorState.refresh()
    const revision = operatorState.getRevision()
    const selectedBudgets = [...getBudgets().values()].filter((budget) => id === undefined || budget.id === id)
    return { schema_version: 1, revision, budgets: await budgets.buildViews(selectedBudgets, usage_limit) }
  }

  async function writeBudget(id: string, value: Budget | null, actor: string, expectedRevision?: number) {
    const { revision } = await operatorState.write({ kind: 'budget', id, value, actor, expectedRevision })
    ports.log.info({ budget_id: id, actor, revision }, value ? 'set a budget' : 'removed a budget')
    const [budget = null] = value ? await budgets.buildViews([value], DEFAULT_USAGE_LIMIT) : []
    return createJsonResponse({ revision, budget } satisfies BudgetWriteResponse)
  }

  async function handlePut({ incoming, params, actor }: RouteRequest) {
    const { id } = parseRequestInput(paramsSchema, params)
    const {
      expected_revision,
      id: bodyId = id,
      ...fields
    } = await readRequestBody(incoming, budgetWriteSchema, settings)
    if (bodyId !== id) throw new ControlApiError('invalid-request', 'id: must equal the id in the path, or be left out')
    const names = [id, ...Object.values(fields.match).flat()]
    if (names.some((name) => redactText(name) !== name))
      throw new ControlApiError('credential-shaped-value', 'id or match contains text that looks like a credential')
    await operatorState.refresh()
    if (!getBudgets().has(id) && getBudgets().size >= MAX_BUDGETS)
      throw new ControlApiError('invalid-request', `the gateway has its maximum of ${MAX_BUDGETS} budgets; use per`)
    return writeBudget(id, { id, ...fields }, actor, expected_revision)
  }

  async function handleDelete({ params: { id = '' }, query, actor }: RouteRequest) {
    const { expected_revision } = parseRequestInput(deleteQuerySchema, Object.fromEntries(query))
    await operatorState.refresh()
    if (getBudgets().has(id)) return writeBudget(id, null, actor, expected_revision)
    throw createUnknownBudgetError(id, getBudgets())
  }

  return {
    'GET /control/v3/budgets': createViewRoute(listQuerySchema, getBudgetsView),
    'PUT /control/v3/budgets/:id': { access: 'operate', handle: handlePut },
    'DELETE /control/v3/budgets/:id': { access: 'operate', handle: handleDelete },
  }
}
