import * as z from 'zod'
import { FAILOVER_CAUSES } from './account.ts'
import { API_NAMES } from './api.ts'
import {
  isKnownRequirement,
  MAX_EXTRA_MODELS,
  MAX_MODEL_LENGTH,
  MAX_REQUIREMENT_LENGTH,
  type Provider,
  providerSchema,
  REQUIREMENT_KINDS,
} from './model.ts'
import { MAX_KEY_COST_USD } from './money.ts'
import { parseCanonicalRepository, REPO_CLASSES, toRepositorySlug } from './repo.ts'
import { createBoundedStringSchema, truncateCodePoints } from './text.ts'
import { INVOCATION_MODES, ROLES } from './worker.ts'

const PRINCIPAL_KINDS = ['loop', 'role', 'spawn', 'person', 'team'] as const
export type PrincipalKind = (typeof PRINCIPAL_KINDS)[number]

/** The identity that a key was minted for. */
export interface Principal {
  kind: PrincipalKind
  id: string
  spawn_id: string | null
  session_id: string | null
  issue_number: number | null
  pr_number: number | null
}

const idSchema = createBoundedStringSchema(128)
const nameSchema = createBoundedStringSchema(256)
const repositorySchema = createBoundedStringSchema(512)
const positiveIntegerSchema = z.int().min(1)
const addNullDefault = <Schema extends z.ZodType>(schema: Schema) => schema.nullable().default(null)
const createOptionalStringSchema = (maxLength: number) =>
  z
    .string()
    .refine((text) => truncateCodePoints(text, maxLength) === text, `must be at most ${maxLength} characters long`)
    .default('')

// The signature of a mint attempt is taken after defaults are applied. A field added after 0.1.0 therefore has no
// default, or a stored attempt would no longer match its replay.
const keyRequestSchema = z.strictObject({
  principal_kind: z.enum(PRINCIPAL_KINDS),
  principal_id: nameSchema,
  spawn_id: addNullDefault(nameSchema),
  session_id: addNullDefault(nameSchema),
  issue_number: addNullDefault(positiveIntegerSchema),
  pr_number: addNullDefault(positiveIntegerSchema),
  repo_slug: repositorySchema,
  repo_class: z.enum(REPO_CLASSES),
  capture_bodies: z.boolean().default(false),
  ttl_seconds: positiveIntegerSchema,
  max_cost_usd: z.number().min(0).max(MAX_KEY_COST_USD).optional(),
})

/** The fields common to all mint requests. */
export type KeyRequest = z.output<typeof keyRequestSchema>

function checkKeyRequest({ value: request, issues }: z.core.ParsePayload<KeyRequest>): void {
  if (request.principal_kind === 'spawn' && request.spawn_id === null) {
    issues.push({ code: 'custom', input: null, path: ['spawn_id'], message: 'is required for a spawn principal' })
  }
  if (request.capture_bodies && request.repo_class !== 'hydraflow') {
    issues.push({ code: 'custom', input: true, path: ['capture_bodies'], message: 'needs repo_class hydraflow' })
  }
}

/** `POST /control/v1/keys`: mints an unbound key for the provider in `provider_binding`. */
export const mintV1RequestSchema = keyRequestSchema
  .extend({
    provider_binding: providerSchema,
    repo: repositorySchema.optional(),
    api: z.enum(API_NAMES).optional(),
    /** Selects an account that serves this model. The key is not bound to it. */
    model: createBoundedStringSchema(MAX_MODEL_LENGTH).optional(),
  })
  .check(checkKeyRequest, ({ value: { repo, repo_slug }, issues }) => {
    if (repo === undefined) return
    if (parseCanonicalRepository(repo) && toRepositorySlug(repo) === toRepositorySlug(repo_slug)) return
    issues.push({ code: 'custom', input: null, path: ['repo'], message: 'must be the owner/repo form of repo_slug' })
  })

/**
 * `POST /control/v2/keys`: the caller's identity and requested route. No field can select an account or refer to an
 * earlier attempt.
 */
export const mintV2RequestSchema = keyRequestSchema
  .extend({
    mint_attempt_id: idSchema,
    dispatch_id: idSchema,
    repo: repositorySchema,
    worker_role: addNullDefault(z.enum(ROLES)),
    request_face: z.enum(INVOCATION_MODES),
    requirement_kind: z.enum(REQUIREMENT_KINDS),
    requirement_value: createBoundedStringSchema(MAX_REQUIREMENT_LENGTH),
    requested_model: createOptionalStringSchema(MAX_MODEL_LENGTH),
    effective_model: createBoundedStringSchema(MAX_MODEL_LENGTH),
    route_decision_id: idSchema,
    policy_id: addNullDefault(idSchema),
    policy_revision: z.int().min(0).default(0),
    snapshot_hash: createOptionalStringSchema(128),
  })
  .check(checkKeyRequest, ({ value: { requirement_kind: kind, requirement_value: value }, issues }) => {
    if (isKnownRequirement({ kind, value })) return
    issues.push({ code: 'custom', input: value, path: ['requirement_value'], message: `is not a known ${kind}` })
  })

// A factory lists every eligible account, so this is one check: parsing 100 ids singly would add a tenth to the cost of a
// mint. An id that the gateway does not know is ignored, and is never stored or logged.
const accountPoolSchema = z.custom<string[]>(
  (pool) => Array.isArray(pool) && pool.length > 0 && pool.every((id) => typeof id === 'string'),
  'must be a list of one or more account ids',
)

const extraModelsSchema = z
  .array(createBoundedStringSchema(MAX_MODEL_LENGTH).refine((model) => model.trim() !== '', 'must not be blank'))
  .max(MAX_EXTRA_MODELS)

/** `POST /control/v3/keys`: a v2 request that may also narrow the accounts, allow failover and name further models. */
export const mintV3RequestSchema = mintV2RequestSchema.safeExtend({
  api: z.enum(API_NAMES).optional(),
  account_pool: accountPoolSchema.optional(),
  fallback_on: z.array(z.enum(FAILOVER_CAUSES)).optional(),
  fallback_models: extraModelsSchema.optional(),
  additional_models: extraModelsSchema.optional(),
})

/** `Input` types are what a client sends; `Request` types have the defaults applied. */
export type MintV1Input = z.input<typeof mintV1RequestSchema>
export type MintV1Request = z.output<typeof mintV1RequestSchema>
export type MintV2Input = z.input<typeof mintV2RequestSchema>
export type MintV2Request = z.output<typeof mintV2RequestSchema>
export type MintV3Input = z.input<typeof mintV3RequestSchema>
export type MintV3Request = z.output<typeof mintV3RequestSchema>

/** Status 201. */
export interface MintV1Response {
  key_id: string
  token: string
  expires_at: string
  account_id: string
}

export type MintOutcome = 'selected' | 'held' | 'rejected'

export type KeyPolicyViolation =
  'requested TTL exceeds the configured maximum' | 'body capture is not authorized for the requested repository'

export type MintReason =
  | 'matched-policy'
  | 'unbindable-request-face'
  | 'repo-identity-not-canonical'
  | 'repo-identity-mismatch'
  | 'effective-model-missing'
  | 'literal-family-unsatisfiable'
  | 'account-not-configured'
  | 'no-available-account'
  | 'budget-exhausted'
  | 'mint-capacity-exhausted'
  | `key-policy-refused: ${KeyPolicyViolation}`

type EchoedField =
  | 'route_decision_id'
  | 'mint_attempt_id'
  | 'dispatch_id'
  | 'repo'
  | 'repo_slug'
  | 'worker_role'
  | 'request_face'
  | 'requested_model'
  | 'policy_id'
  | 'policy_revision'
  | 'snapshot_hash'

export interface MintDecision extends Pick<MintV2Request, EchoedField> {
  schema_version: 1
  mint_decision_id: string
  recorded_at: string
  outcome: MintOutcome
  reason: MintReason
  effective_model: string | null
  account_id: string | null
  provider_binding: Provider | null
  key_id: string | null
}

/** The response to a v2 or v3 mint: status 200 for every outcome. Only `issued` includes a token. */
export type MintV2Response = { decision: MintDecision } & (
  | { credential_state: 'issued'; key_id: string; token: string; expires_at: string }
  | { credential_state: 'withheld-replay'; key_id: string; token: null; expires_at: null }
  | { credential_state: 'not-applicable'; key_id: null; token: null; expires_at: null }
)

export const MAX_RECEIPT_MODELS = 8

/** Usage totals for one key. */
export interface Receipt {
  /** Every authenticated request, refused ones included. */
  requests: number
  /** Counts by refusal code. */
  refusals: Record<string, number>
  /** The first `MAX_RECEIPT_MODELS` models of the forwarded requests, in sorted order. */
  models: string[]
  /** Likewise, the models that the providers reported. */
  models_served: string[]
  /** The accounts that served a response, in sorted order. */
  accounts: string[]
  /** Counts of failed upstream attempts, by status code or else by failure code. Includes those that failed over. */
  upstream_errors: Record<string, number>
  input_tokens: number
  output_tokens: number
  cache_read_input_tokens: number
  cache_creation_input_tokens: number
  /** The sum of the exact costs. */
  cost_usd: number
  estimated_cost_usd: number
  /** `cost_usd` plus `estimated_cost_usd`. */
  total_cost_usd: number
  /** Forwarded requests without an exact cost. They make up `estimated_cost_usd`. */
  unpriced_requests: number
  /** Requests that are still open. No other field includes them. */
  in_flight_requests: number
  /** Set if the key was revoked with `abort=true`. */
  aborted_by: { actor: string; at: string } | null
}

/**
 * `DELETE /control/v1/keys/{key_id}`, status 200. The key is invalid afterwards in every case; `revoked` is true if
 * this call revoked it.
 */
export interface RevokeResponse {
  key_id: string
  revoked: boolean
  /** Null if the gateway lacks complete usage data for the key. */
  receipt: Receipt | null
}

export type ControlErrorCode =
  | 'unauthenticated'
  | 'forbidden'
  | 'not-found'
  | 'stale-revision'
  | 'no-available-account'
  | 'budget-exhausted'
  | 'method-not-allowed'
  | 'request-too-large'
  | 'invalid-request'
  | 'credential-shaped-value'
  | 'governed-repo-requires-v2'
  | 'account-not-configured'
  | 'key-policy-refused'
  | 'mint-attempt-conflict'
  | 'mint-capacity-exhausted'
  | 'storage-unavailable'
  | 'internal-error'

/** The body of every non-2xx control-plane response. */
export interface ControlError {
  detail: string
  code: ControlErrorCode
  /** Set for `stale-revision`. */
  actual_revision?: number
}
