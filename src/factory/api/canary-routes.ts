import * as z from 'zod'
import { createJsonResponse } from '../../io/http-server.ts'
import { buildShadowReport, findShadowRecord } from '../enforcement/shadow-report.ts'
import { HOST_WORKSPACE } from '../workspace/paths.ts'
import { createSingleFlight } from '../workspace/single-flight.ts'
import { createBlastRadiusCache } from './blast-radius-cache.ts'
import { getStatusResponse, submitEnforcementChange } from './enforcement-routes.ts'
import { createApiError } from './errors.ts'
import {
  authorizeWrite,
  type FactoryContext,
  parseRequestBody,
  type RequestContext,
  type Routes,
  resolveRepository,
} from './request.ts'
import type { CanaryBody, DecisionResponse, ShadowResponse } from './wire.ts'

const revisionSchema = z.int().min(0).optional()
const canaryBodySchema = z.strictObject({
  repo: z.string().trim().nullable(),
  expected_revision: revisionSchema,
  expected_host_revision: revisionSchema,
}) satisfies z.ZodType<CanaryBody>

/** Routes for the canary setting, the blast radius and the shadow log. */
export function createCanaryRoutes(factory: FactoryContext): Routes {
  const { ports, dataRoot } = factory
  const getBlastRadiusJson = createBlastRadiusCache(factory, 'canary')
  // A report reads the entire shadow log, so concurrent requests for one repository share a single read.
  const shadowReportLoaders = new Map<string, () => Promise<ShadowResponse>>()

  async function getShadowRecord(context: RequestContext) {
    const { name } = resolveRepository(context)
    const record = await findShadowRecord(ports.disk, dataRoot, name, context.params.id as string)
    if (!record) throw createApiError('decision-not-found')
    return createJsonResponse(record satisfies DecisionResponse)
  }

  return {
    'GET /api/gateway/canary': async (context) => createJsonResponse(await getStatusResponse(factory, context)),

    'PUT /api/gateway/canary': async (context) => {
      authorizeWrite(factory, context, null)
      const body = await parseRequestBody(context, canaryBodySchema)
      const repo = body.repo ? resolveRepository(context, body.repo) : null
      // A repository's own `gateway_policy_workspace_enabled` can block arming, but never disarming (`repo` is null).
      authorizeWrite(factory, context, repo)
      if (!repo) return submitEnforcementChange(factory, context, { action: 'disarm' })
      const citedRevisions = { [repo.name]: body.expected_revision, [HOST_WORKSPACE]: body.expected_host_revision }
      return submitEnforcementChange(factory, context, { action: 'arm', repo: repo.name }, citedRevisions)
    },

    'GET /api/gateway/canary/blast-radius': async (context) => {
      const json = await getBlastRadiusJson(context.settings, resolveRepository(context))
      return { status: 200, body: json }
    },

    'GET /api/gateway/shadow': async (context) => {
      const { name } = resolveRepository(context)
      const loadReport = shadowReportLoaders.getOrInsertComputed(name, () =>
        createSingleFlight(() => buildShadowReport(ports.disk, dataRoot, name)),
      )
      return createJsonResponse(await loadReport())
    },

    'GET /api/gateway/shadow/decisions/:id': getShadowRecord,
    'GET /api/gateway/shadow/spawns/:id': getShadowRecord,
  }
}
