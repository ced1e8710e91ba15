import * as z from 'zod'
import { createJsonResponse, type HttpResponse } from '../../io/http-server.ts'
import { Failure } from '../../protocol/failure.ts'
import { readEnforcementAudit } from '../enforcement/audit.ts'
import { getCanaryStatus } from '../enforcement/canary-status.ts'
import type { EnforcementChange } from '../enforcement/switches.ts'
import { changeEnforcement, EnforcementRefused } from '../operations/change-enforcement.ts'
import {
  listMatchingRepositories,
  previewEnforcement,
  resolveDisabledPatterns,
  resolveRepositoryPatterns,
} from '../operations/preview-enforcement.ts'
import { MAX_PAGE_RECORDS } from '../workspace/history.ts'
import { createMutationError } from '../workspace/mutation-error.ts'
import { HOST_WORKSPACE } from '../workspace/paths.ts'
import { createBlastRadiusCache } from './blast-radius-cache.ts'
import { createApiError, wrapMutationError } from './errors.ts'
import {
  authorizeWrite,
  type FactoryContext,
  parseIntegerParameter,
  parseRequestBody,
  type RequestContext,
  type Routes,
  resolveRepository,
} from './request.ts'
import type {
  CanaryResponse,
  EnforcementAuditResponse,
  EnforcementBody,
  EnforcementChangeResponse,
  EnforcementPreviewResponse,
} from './wire.ts'
import { getOperatorId, getWriteGate } from './write-gate.ts'

const enforcementBodySchema = z.strictObject({
  action: z.enum(['enable', 'disable']),
  repos: z.union([z.literal('all'), z.array(z.string()).min(1)], 'must be "all", or a list of repositories and globs'),
  expected_revisions: z.record(z.string(), z.int().min(0)).optional(),
}) satisfies z.ZodType<EnforcementBody>

/** Routes for `gateway_enforced_repos` and the audit log of both switches. */
export function createEnforcementRoutes(factory: FactoryContext): Routes {
  const { ports, dataRoot, env, readSnapshot } = factory
  const getBlastRadiusJson = createBlastRadiusCache(factory, 'enforced')
  return {
    'GET /api/gateway/enforcement': async (context) => createJsonResponse(await getStatusResponse(factory, context)),

    'POST /api/gateway/enforcement': async (context) => {
      authorizeWrite(factory, context, null)
      const { settings } = context
      const { action, repos, expected_revisions = {} } = await parseRequestBody(context, enforcementBodySchema)
      if (action === 'disable') {
        if (repos === 'all') return submitEnforcementChange(factory, context, { action: 'disable-all' })
        return submitEnforcementChange(factory, context, {
          action,
          repos: mapUnknownRepository(() => resolveDisabledPatterns(settings, repos)),
        })
      }
      const patterns = repos === 'all' ? ['*'] : mapUnknownRepository(() => resolveRepositoryPatterns(settings, repos))
      // A repository's own `gateway_policy_workspace_enabled` can block enabling, but never disabling.
      for (const repo of listMatchingRepositories(settings, patterns)) authorizeWrite(factory, context, repo)
      const citedRevisions = Object.entries(expected_revisions).map(([name, revision]) => [
        name === HOST_WORKSPACE ? name : resolveRepository(context, name).name,
        revision,
      ])
      return submitEnforcementChange(factory, context, { action, repos: patterns }, Object.fromEntries(citedRevisions))
    },

    'GET /api/gateway/enforcement/preview': async ({ settings, query }) => {
      const patterns = query.has('repo')
        ? mapUnknownRepository(() => resolveRepositoryPatterns(settings, query.getAll('repo')))
        : ['*']
      const preview = await previewEnforcement({ settings, env, clock: ports.clock, readSnapshot }, patterns)
      return createJsonResponse(preview satisfies EnforcementPreviewResponse)
    },

    'GET /api/gateway/enforcement/blast-radius': async (context) => ({
      status: 200,
      body: await getBlastRadiusJson(context.settings, resolveRepository(context)),
    }),

    'GET /api/gateway/enforcement/audit': async (context) => {
      const query = {
        limit: parseIntegerParameter(context, 'limit', 1, MAX_PAGE_RECORDS),
        before: parseIntegerParameter(context, 'before', 0),
      }
      const page: EnforcementAuditResponse = await readEnforcementAudit(ports.disk, dataRoot, context.settings, query)
      return createJsonResponse(page)
    },
  }
}

export const getStatusResponse = async (
  factory: FactoryContext,
  { settings }: RequestContext,
): Promise<CanaryResponse> => ({
  ...(await getCanaryStatus(factory)),
  write_gate: getWriteGate(factory.accessConfig, settings),
})

/** Applies `change` as the factory's operator. The caller has authorized it. */
export async function submitEnforcementChange(
  factory: FactoryContext,
  context: RequestContext,
  change: EnforcementChange,
  expectedRevisions?: Record<string, number | undefined>,
): Promise<HttpResponse> {
  const actor = getOperatorId(factory.env)
  const { auditProblem } = await changeEnforcement(factory, { change, actor, source: 'api', expectedRevisions }).catch(
    (error) => {
      if (!(error instanceof EnforcementRefused)) throw error
      throw wrapMutationError(
        createMutationError(error.code, error.message, { hint: error.hint, actual_revision: error.actualRevision }),
      )
    },
  )
  const fields = {
    action: change.action,
    repo: 'repo' in change ? change.repo : undefined,
    actor,
    audit_problem: auditProblem ?? undefined,
  }
  factory.ports.log.info(fields, LOG_MESSAGES[change.action])
  const status = await getStatusResponse(factory, context)
  return createJsonResponse({ ...status, audit_problem: auditProblem } satisfies EnforcementChangeResponse)
}

const LOG_MESSAGES: Record<EnforcementChange['action'], string> = {
  arm: 'canary armed',
  disarm: 'canary disarmed',
  enable: 'enforcement enabled',
  disable: 'enforcement disabled',
  'disable-all': 'enforcement disabled',
}

function mapUnknownRepository(resolvePatterns: () => string[]): string[] {
  try {
    return resolvePatterns()
  } catch (error) {
    throw error instanceof Failure ? createApiError('unknown-repo', error.message, error.hint) : error
  }
}
