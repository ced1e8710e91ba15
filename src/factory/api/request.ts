import * as z from 'zod'
import { validateDocument } from '../../io/document/validate.ts'
import { type HttpRequest, type HttpResponse, parseJsonBody, type RouteTable, readBody } from '../../io/http-server.ts'
import type { Env, Ports } from '../../ports.ts'
import { Failure } from '../../protocol/failure.ts'
import type { Requirement } from '../../protocol/model.ts'
import { findSecret } from '../../protocol/secrets.ts'
import { buildSuggestionHint } from '../../protocol/suggest.ts'
import { normalizeName } from '../../protocol/text.ts'
import { areSecretsEqual, parseBearerToken } from '../../protocol/tokens.ts'
import { MAX_MATRIX_REQUIREMENTS, parseRequirement } from '../policy/matrix.ts'
import { findRepository, type RepoSettings, type Settings } from '../settings/settings.ts'
import { MAX_MUTATION_BYTES } from '../workspace/mutation.ts'
import type { SnapshotSource } from '../workspace/policy-view.ts'
import type { Workspace } from '../workspace/workspace.ts'
import { createApiError } from './errors.ts'
import { type AccessConfig, getWriteGate } from './write-gate.ts'

/** Dependencies shared by all route handlers. */
export interface FactoryContext {
  ports: Ports
  env: Env
  dataRoot: string
  accessConfig: AccessConfig
  /** `repo` is null for the host workspace. */
  getWorkspace(repo: RepoSettings | null): Workspace
  readSnapshot: SnapshotSource
}

export interface RequestContext extends HttpRequest {
  /** Read again for each request. */
  settings: Settings
}

export type Routes = RouteTable<(context: RequestContext) => Promise<HttpResponse>>

export const getRepoParameter = (context: RequestContext): string | undefined =>
  context.query.get('repo')?.trim() || undefined

export const isAggregateRequest = (context: RequestContext): boolean =>
  normalizeName(getRepoParameter(context) ?? '') === '__all__'

/** Returns the repository that `text` names. An unknown name throws: a fallback could mutate the wrong repository. */
export function resolveRepository(context: RequestContext, text = getRepoParameter(context)): RepoSettings {
  if (text && normalizeName(text) === '__all__') throw createApiError('aggregate-is-read-only')
  const { settings } = context
  const repo = findRepository(settings, text)
  if (repo) return repo
  const names = Object.keys(settings.repos)
  if (names.length === 0) throw createApiError('unknown-repo')
  if (text) throw createApiError('unknown-repo', undefined, buildSuggestionHint(text, names))
  throw createApiError('repo-required', `hfroute.json lists ${names.length} repositories, and the request names none`)
}

/** Whether the request has `scope=host`. Any value other than `host` and `repo` throws. */
export function isHostScope(context: RequestContext): boolean {
  const scope = normalizeName(context.query.get('scope') ?? 'repo')
  if (scope === 'host' || scope === 'repo') return scope === 'host'
  throw createApiError('invalid-request', 'scope must be host or repo', 'correct or omit scope')
}

/** Returns the repository whose workspace the request selects, or null for the host workspace. */
export const resolveWorkspaceScope = (context: RequestContext): RepoSettings | null =>
  isHostScope(context) ? null : resolveRepository(context)

/** Checks the write gate, then the bearer token. Write handlers call this before reading the request body. */
export function authorizeWrite(
  { accessConfig }: FactoryContext,
  context: RequestContext,
  repo = normalizeName(context.query.get('scope') ?? '') === 'host'
    ? null
    : findRepository(context.settings, getRepoParameter(context)),
): void {
  const gate = getWriteGate(accessConfig, context.settings, repo)
  if (gate !== 'enabled') throw createApiError(gate)
  const presentedToken = parseBearerToken(context.incoming.headers.authorization)
  if (!presentedToken || !accessConfig.token || !areSecretsEqual(presentedToken, accessConfig.token))
    throw createApiError('unauthenticated-operator')
}

export async function parseRequestBody<Schema extends z.ZodType>(
  context: RequestContext,
  schema: Schema,
): Promise<z.output<Schema>> {
  const bytes = await readBody(context.incoming, MAX_MUTATION_BYTES).catch(() => {
    throw createApiError('invalid-request', 'the connection closed before the body ended')
  })
  if (!bytes) throw createApiError('request-too-large')
  const value = parseJsonBody(bytes)
  if (value === undefined) throw createApiError('invalid-request')
  try {
    return validateDocument({ value, getSourceLocation: () => 'body' }, schema)
  } catch (error) {
    throw error instanceof Failure
      ? createApiError('invalid-request', error.message, error.hint)
      : createApiError('invalid-request')
  }
}

export function parseIntegerParameter(
  context: RequestContext,
  name: string,
  min: number,
  max = Number.MAX_SAFE_INTEGER,
): number | undefined {
  const text = context.query.get(name)
  if (text === null) return undefined
  if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text)
  const bounds = max === Number.MAX_SAFE_INTEGER ? `of ${min} or more` : `from ${min} to ${max}`
  throw createApiError('invalid-request', `${name} must be an integer ${bounds}`, `correct or omit ${name}`)
}

const booleanParameterSchema = z.stringbool()

export function isBrief(context: RequestContext): boolean {
  const brief = booleanParameterSchema.safeParse(context.query.get('brief') ?? 'false').data
  if (brief === undefined) throw createApiError('invalid-request', 'brief must be a boolean', 'write brief=1')
  return brief
}

export function parseRequirementParameters(context: RequestContext): Requirement[] {
  const texts = context.query.getAll('requirement')
  if (texts.length > MAX_MATRIX_REQUIREMENTS)
    throw createApiError(
      'invalid-request',
      `a matrix takes at most ${MAX_MATRIX_REQUIREMENTS} requirements`,
      'split the requirement parameters across several requests',
    )
  return texts.map((text, index) => {
    const requirement = findSecret(text) ? null : parseRequirement(text)
    if (requirement) return requirement
    const hint = 'write kind:value, as in capability:balanced, literal_family:claude-opus or concrete_model:glm-5.3'
    throw createApiError('invalid-request', `requirement ${index + 1} is not a valid kind:value pair`, hint)
  })
}
