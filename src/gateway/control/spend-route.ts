import { StoreUnavailable } from '../../io/outage.ts'
import { formatIsoTime, yieldToEventLoop } from '../../io/time.ts'
import type { Clock } from '../../ports.ts'
import type { Budget } from '../../protocol/budget.ts'
import { getErrorCode } from '../../protocol/failure.ts'
import { type SpendQuery, type SpendResponse, spendQuerySchema } from '../../protocol/spend.ts'
import type { OperatorStore } from '../operator/types.ts'
import { createBudgetFilter } from '../reports/budget-filter.ts'
import { ReportTooLarge } from '../reports/spend-aggregator.ts'
import { createUnknownBudgetError } from './budget-routes.ts'
import type { GatewayContext } from './context.ts'
import type { Routes } from './control-plane.ts'
import { ControlApiError, parseRequestInput } from './response.ts'

const ENTRIES_PER_CHUNK = 5000

/** Serializes `entries` in chunks, so that a long report does not delay open streams. */
async function encodeJsonArray(clock: Clock, entries: object[]): Promise<Buffer[]> {
  const chunks = [Buffer.from('[')]
  for (let offset = 0; offset < entries.length; offset += ENTRIES_PER_CHUNK) {
    if (offset > 0) await yieldToEventLoop(clock)
    const elements = JSON.stringify(entries.slice(offset, offset + ENTRIES_PER_CHUNK)).slice(1, -1)
    chunks.push(Buffer.from(offset > 0 ? `,${elements}` : elements))
  }
  return [...chunks, Buffer.from(']')]
}

async function resolveBudgetFilter(operatorState: OperatorStore, { budget: id, budget_key: perKey }: SpendQuery) {
  if (id === undefined) {
    if (perKey === undefined) return undefined
    throw new ControlApiError('invalid-request', 'budget_key: requires budget')
  }
  await operatorState.refresh()
  const budgets = operatorState.getRecords<Budget>('budget')
  const budget = budgets.get(id)
  if (budget) return createBudgetFilter(budget, perKey)
  throw createUnknownBudgetError(id, budgets)
}

function rethrowReportError(error: unknown): never {
  if (error instanceof ReportTooLarge) throw new ControlApiError('invalid-request', error.message)
  throw error instanceof Error && 'syscall' in error ? new StoreUnavailable(getErrorCode(error)) : error
}

export const createSpendRoutes = ({ ports: { clock }, storage }: GatewayContext): Routes => ({
  'GET /control/v2/spend': {
    access: 'read',
    async handle({ incoming, query }) {
      const spendQuery = parseRequestInput(spendQuerySchema, Object.fromEntries(query))
      const { groups, series, ...summary } = await storage.reports
        .querySpend(spendQuery, incoming.signal, await resolveBudgetFilter(storage.operatorState, spendQuery))
        .catch(rethrowReportError)
      const head: Omit<SpendResponse, 'groups' | 'series'> = {
        schema_version: 1,
        as_of: formatIsoTime(clock.nowMs()),
        ...summary,
      }
      const body = Buffer.concat([
        Buffer.from(`${JSON.stringify(head).slice(0, -1)},"groups":`),
        ...(await encodeJsonArray(clock, groups)),
        Buffer.from(',"series":'),
        ...(await encodeJsonArray(clock, series)),
        Buffer.from('}'),
      ])
      return { status: 200, body }
    },
  },
})
