import { createJsonResponse } from '../../io/http-server.ts'
import { redactValue } from '../../protocol/secrets.ts'
import { buildMatrix } from '../policy/matrix.ts'
import { getRouteScope } from '../policy/scope.ts'
import { MAX_PAGE_RECORDS } from '../workspace/history.ts'
import { mutationSchema } from '../workspace/mutation.ts'
import { isMutationError } from '../workspace/mutation-error.ts'
import { readPolicyView } from '../workspace/policy-view.ts'
import { wrapMutationError } from './errors.ts'
import { buildAggregateResponse, buildPoliciesResponse } from './policies-response.ts'
import { redactResponse } from './policy-set-cache.ts'
import { buildPreviewResponse } from './preview-response.ts'
import {
  authorizeWrite,
  type FactoryContext,
  getRepoParameter,
  isAggregateRequest,
  isBrief,
  isHostScope,
  parseIntegerParameter,
  parseRequestBody,
  parseRequirementParameters,
  type Routes,
  resolveRepository,
  resolveWorkspaceScope,
} from './request.ts'
import type { AuditResponse, EffectiveRoutesResponse, MutationResponse } from './wire.ts'
import { getOperatorId } from './write-gate.ts'

/** Routes that read, preview and mutate policies. None of them calls the gateway. */
export function createPolicyRoutes(factory: FactoryContext): Routes {
  return {
    'GET /api/gateway/policies': async (context) =>
      createJsonResponse(
        isAggregateRequest(context) && !isHostScope(context)
          ? await buildAggregateResponse(factory, context)
          : await buildPoliciesResponse(factory, context, resolveWorkspaceScope(context)),
      ),

    'GET /api/gateway/policies/effective': async (context) => {
      const repo = resolveRepository(context)
      const requirements = parseRequirementParameters(context)
      const { set, state } = await readPolicyView(factory.readSnapshot, repo.name)
      const matrix: EffectiveRoutesResponse = buildMatrix(
        getRouteScope(context.settings, repo, factory.env),
        set,
        state,
        requirements,
      )
      return createJsonResponse(redactResponse(set, matrix))
    },

    'GET /api/gateway/policies/audit': async (context) => {
      const workspace = factory.getWorkspace(resolveWorkspaceScope(context))
      const limit = parseIntegerParameter(context, 'limit', 1, MAX_PAGE_RECORDS)
      const page: AuditResponse = await workspace.getHistory({
        limit,
        before: parseIntegerParameter(context, 'before', 0),
        brief: isBrief(context),
      })
      return createJsonResponse(page)
    },

    'POST /api/gateway/policies/preview': async (context) => {
      const repo = resolveWorkspaceScope(context)
      const previewOptions = { requirements: parseRequirementParameters(context), brief: isBrief(context) }
      const request = await parseRequestBody(context, mutationSchema)
      const preview = await factory.getWorkspace(repo).preview(request)
      return createJsonResponse(
        await buildPreviewResponse(factory, context.settings, preview, {
          repo,
          matrixRepo: repo ?? (getRepoParameter(context) ? resolveRepository(context) : null),
          ...previewOptions,
          expectedRevision: request.expected_revision,
        }),
      )
    },

    'POST /api/gateway/policies/mutations': async (context) => {
      authorizeWrite(factory, context)
      const workspace = factory.getWorkspace(resolveWorkspaceScope(context))
      const brief = isBrief(context)
      const actor = getOperatorId(factory.env)
      const request = await parseRequestBody(context, mutationSchema)
      const result = await workspace.apply(request, actor)
      if (isMutationError(result)) throw wrapMutationError(result)
      const { set, prior_revision, audit_seq, diff } = result
      factory.ports.log.info(
        { repo: workspace.repo, kind: request.kind, revision: set.revision, actor },
        'policy saved',
      )
      const { revision, content_hash } = set
      const response: MutationResponse = { revision, prior_revision, content_hash, audit_seq, actor, diff }
      return createJsonResponse(
        brief ? redactValue(response) : redactResponse(set, { ...response, policies: set.policies }),
      )
    },
  }
}
