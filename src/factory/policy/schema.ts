import * as z from 'zod'
import { ACCOUNT_STATES, FAILOVER_CAUSES } from '../../protocol/account.ts'
import { API_NAMES } from '../../protocol/api.ts'
import { MAX_EXTRA_MODELS, MAX_MODEL_LENGTH, providerSchema, requirementSchema } from '../../protocol/model.ts'
import { REPO_CLASSES } from '../../protocol/repo.ts'
import { createBoundedStringSchema } from '../../protocol/text.ts'
import { INVOCATION_MODES, ROLES } from '../../protocol/worker.ts'

export const MAX_POLICY_ID_LENGTH = 64
export const MAX_PRIORITY = 10_000
export const MAX_POLICIES = 5_000

const createListSchema = <Item extends z.ZodType>(item: Item) => z.array(item).default(() => [])

/** An empty list matches any value. */
const matchSchema = z.strictObject({
  repo_ids: createListSchema(z.string()),
  repo_classes: createListSchema(z.enum(REPO_CLASSES)),
  roles: createListSchema(z.enum(ROLES)),
  principal_ids: createListSchema(z.string()),
  model_requirements: createListSchema(requirementSchema),
  request_faces: createListSchema(z.enum(INVOCATION_MODES)),
})

const modelSchema = createBoundedStringSchema(MAX_MODEL_LENGTH)
const extraModelsSchema = z.array(modelSchema).max(MAX_EXTRA_MODELS).optional()

// Content hashes and decision ids are computed after defaults are applied. A field added after 0.1.0 must therefore be
// optional, with no default: a default would invalidate the hash of every stored policy set.
const mappingSchema = z.strictObject({
  requirement: requirementSchema,
  effective_model: modelSchema,
  fallback_models: extraModelsSchema,
})

const actionSchema = z.strictObject({
  provider_lock: z.string().trim().toLowerCase().pipe(providerSchema).nullable().default(null),
  account_pool: createListSchema(z.string()),
  requirement_map: createListSchema(mappingSchema),
  allowed_patterns: createListSchema(z.string()),
  forbid_direct_bypass: z.boolean().default(false),
  selection: z.enum(['ordered']).default('ordered'),
  on_unavailable: z.enum(['hold', 'reject']).default('hold'),
  fallback_on: createListSchema(z.enum(FAILOVER_CAUSES)),
  additional_models: extraModelsSchema,
})

export const routingPolicySchema = z.strictObject({
  id: createBoundedStringSchema(MAX_POLICY_ID_LENGTH),
  enabled: z.boolean().default(true),
  priority: z.int().min(0).max(MAX_PRIORITY).default(0),
  system_safety: z.boolean().default(false),
  /** A guardrail never wins. It narrows the route of every spawn that it matches. */
  guardrail: z.boolean().optional(),
  match: matchSchema.prefault({}),
  action: actionSchema.prefault({}),
})

function createRouteContextSchema() {
  const accountSchema = z.strictObject({
    account_id: z.string().min(1),
    provider_binding: providerSchema,
    configured: z.boolean(),
    administrative_state: z.enum(ACCOUNT_STATES).default('enabled'),
    /** The position in the accounts file. Legacy accounts have none of these fields, and follow the ranked ones. */
    rank: z.int().min(0).optional(),
    repo_ids: z.array(z.string()).optional(),
    models: z.array(z.string()).optional(),
    apis: z.array(z.enum(API_NAMES)).optional(),
  })

  const legacyRouteSchema = z.strictObject({
    provider_binding: providerSchema,
    account_id: z.string().min(1),
    model: z.string().default(''),
    transport: z.enum(['gateway', 'harness-direct', 'direct-http']),
    // We never write `maintenance-default`, but HydraFlow's records hold it.
    mechanism: z.enum([
      'default',
      'maintenance-default',
      'role-dial',
      'fleet-ratchet',
      'repo-provider',
      'credit-failover',
    ]),
    mechanism_detail: z.string().default(''),
  })

  const repoIdentitySchema = z.strictObject({
    version: z.enum(['canonical', 'legacy-lossy']),
    canonical: z.string().nullable().default(null),
    runtime_slug: z.string().min(1),
  })

  return z.strictObject({
    repo: repoIdentitySchema,
    repo_class: z.enum(REPO_CLASSES),
    principal_id: z.string(),
    worker_role: z.enum(ROLES).nullable().default(null),
    model_requirement: requirementSchema,
    request_face: z.enum(INVOCATION_MODES).default('unknown'),
    accounts: createListSchema(accountSchema),
    legacy_route: legacyRouteSchema.nullable().default(null),
    /** The APIs that the agent can call. If absent, any API is acceptable. */
    apis: z.array(z.enum(API_NAMES)).optional(),
  })
}

// Marked pure, so that the bundle of `hfroute run` omits it.
export const routeContextSchema = /* @__PURE__ */ createRouteContextSchema()

export type RoutingPolicy = z.output<typeof routingPolicySchema>
/** A policy before defaults are applied. */
export type PolicyInput = z.input<typeof routingPolicySchema>
export type PolicyMatch = RoutingPolicy['match']
export type PolicyAction = RoutingPolicy['action']
export type RouteContext = z.output<typeof routeContextSchema>
export type RepoIdentity = RouteContext['repo']
export type Account = RouteContext['accounts'][number]
export type LegacyRoute = NonNullable<RouteContext['legacy_route']>

export interface PolicySet {
  revision: number
  policies: readonly RoutingPolicy[]
  content_hash: string
  /** The host policies, if any exist or their workspace is corrupt. They are ranked together with `policies`. */
  host?: Omit<PolicySet, 'host'> & { state: SnapshotState }
}

export type SnapshotState = 'ok' | 'absent' | 'corrupt'

export interface PolicyView {
  state: SnapshotState
  set: PolicySet
}
