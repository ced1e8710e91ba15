import * as z from 'zod'
import { createBoundedStringSchema } from '../../protocol/text.ts'
import { type RoutingPolicy, routingPolicySchema } from '../policy/schema.ts'

export const MAX_MUTATION_BYTES = 256 * 1024
/** Bounded because every audit record contains the entire set, and every spawn reads one record. */
export const MAX_SET_BYTES = 16 * 1024 * 1024

/** The request body. `planEdit` reports a missing field that `kind` requires as `malformed-mutation`. */
export const mutationSchema = z.strictObject({
  kind: z.enum(['create', 'update', 'apply', 'disable', 'rollback']),
  expected_revision: z.int().min(0),
  policy: routingPolicySchema.nullish(),
  policies: z.array(routingPolicySchema).nullish(),
  policy_id: createBoundedStringSchema(64).nullish(),
  target_revision: z.int().min(0).nullish(),
})

export type MutationRequest = z.output<typeof mutationSchema>

/** A well-formed request. */
export type Mutation<Policy = RoutingPolicy> = { expected_revision: number } & (
  | { kind: 'create' | 'update'; policy: Policy }
  /** Creates or replaces all `policies` in one revision, so that no spawn observes a partial change. */
  | { kind: 'apply'; policies: Policy[] }
  | { kind: 'disable'; policy_id: string }
  | { kind: 'rollback'; target_revision: number }
)
