import * as z from 'zod'
import { createJsonResponse } from '../../io/http-server.ts'
import { ACCOUNT_STATES } from '../../protocol/account.ts'
import type { AuditView } from '../../protocol/operator.ts'
import { buildSuggestionHint } from '../../protocol/suggest.ts'
import type { AccountStateResponse } from '../../protocol/views.ts'
import type { GatewayContext } from './context.ts'
import type { RouteRequest, Routes } from './control-plane.ts'
import { ControlApiError, readRequestBody } from './response.ts'
import { createIntegerSchema, createViewRoute } from './view-routes.ts'

const stateRequestSchema = z.strictObject({
  state: z.enum(ACCOUNT_STATES),
  expected_revision: z.int().min(0).optional(),
})

const auditQuerySchema = z.object({
  limit: createIntegerSchema(100, 1, 1000),
  before: createIntegerSchema(Number.MAX_SAFE_INTEGER, 1, Number.MAX_SAFE_INTEGER),
})

/** The route that sets an account's state, and the audit log of all operator writes. */
export function createAccountRoutes({ settings, ports, accounts, storage }: GatewayContext): Routes {
  const { operatorState } = storage

  async function handleSetState({ incoming, params: { accountId = '' }, actor }: RouteRequest) {
    const { state, expected_revision: expectedRevision } = await readRequestBody(incoming, stateRequestSchema, settings)
    if (!accounts.registry.getAccount(accountId)) {
      const knownIds = accounts.registry.listAccounts().map(({ id }) => id)
      throw new ControlApiError(
        'not-found',
        `the gateway has no such account; ${buildSuggestionHint(accountId, knownIds)}`,
      )
    }
    const change = { kind: 'account-state', id: accountId, value: state, actor, expectedRevision } as const
    const { revision } = await operatorState.write(change)
    ports.log.info({ account_id: accountId, state, actor, revision }, 'set an account state')
    return createJsonResponse({ account_id: accountId, state, revision } satisfies AccountStateResponse)
  }

  async function getAuditView({ limit, before }: z.output<typeof auditQuerySchema>): Promise<AuditView> {
    await operatorState.refresh()
    const revision = operatorState.getRevision()
    const entries = await operatorState.listEntries(limit, Math.min(before, revision + 1))
    const oldestRevision = entries.at(-1)?.revision ?? 1
    return { schema_version: 1, revision, entries, next_before: oldestRevision > 1 ? oldestRevision : null }
  }

  return {
    'PUT /control/v3/accounts/:accountId/state': { access: 'operate', handle: handleSetState },
    'GET /control/v3/audit': createViewRoute(auditQuerySchema, getAuditView),
  }
}
