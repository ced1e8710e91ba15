import * as z from 'zod'
import { createJsonResponse } from '../../io/http-server.ts'
import { instantSchema } from '../../protocol/spend.ts'
import { runBacktest } from '../enforcement/backtest/backtest.ts'
import { readBacktestViews } from '../operations/backtest-views.ts'
import { mutationSchema } from '../workspace/mutation.ts'
import { createApiError, wrapMutationError } from './errors.ts'
import {
  type FactoryContext,
  getRepoParameter,
  parseRequestBody,
  type RequestContext,
  type Routes,
  resolveRepository,
  resolveWorkspaceScope,
} from './request.ts'
import type { BacktestResponse } from './wire.ts'

// An empty object selects the saved policies.
const bodySchema = z.preprocess((body) => (JSON.stringify(body) === '{}' ? null : body), mutationSchema.nullable())

export const createBacktestRoutes = (factory: FactoryContext): Routes => ({
  'POST /api/gateway/policies/backtest': async (context) => {
    const { settings, incoming } = context
    const editedRepo = resolveWorkspaceScope(context)
    const selectedRepo = editedRepo ?? (getRepoParameter(context) ? resolveRepository(context) : null)
    const since = parseSinceParameter(context)
    const request = await parseRequestBody(context, bodySchema)
    const workspace = factory.getWorkspace(editedRepo)
    const preview = request && (await workspace.preview(request))
    if (preview?.refusal) throw wrapMutationError(preview.refusal)
    const draft = preview && { workspace: workspace.repo, set: preview.after }
    const views = await readBacktestViews(
      factory.readSnapshot,
      selectedRepo ? [selectedRepo] : Object.values(settings.repos),
      draft,
    )
    if (!(views instanceof Map)) throw wrapMutationError(views)
    const cancelIfDisconnected = () => {
      if (incoming.socket.destroyed)
        throw createApiError('invalid-request', 'the connection closed during the backtest')
    }
    const backtest: BacktestResponse = await runBacktest({
      ...factory,
      settings,
      views,
      since,
      onProgress: cancelIfDisconnected,
    })
    return createJsonResponse(backtest)
  },
})

function parseSinceParameter({ query }: RequestContext): string | undefined {
  const { data, error } = instantSchema.optional().safeParse(query.get('since') ?? undefined)
  if (error)
    throw createApiError('invalid-request', 'since must be a date, or a time with its offset', 'write since=2027-01-04')
  return data
}
