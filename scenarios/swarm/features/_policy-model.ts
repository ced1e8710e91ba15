import type { RoutingPolicy } from '../../../src/factory/policy/schema.ts'

export const ROLES = ['planner', 'implementer'] as const
export const MODELS = ['claude-haiku-4-5', 'glm-5.3'] as const
export type Role = (typeof ROLES)[number]
export type Model = (typeof MODELS)[number]

/** The model that each role's enabled policy pins. The policy also locks that model's provider. */
export type PinnedModels = Partial<Record<Role, Model>>

export const toPinnedModels = (policies: readonly RoutingPolicy[]): PinnedModels =>
  Object.fromEntries(
    policies.flatMap(({ id, enabled, action }) => (enabled ? [[id, action.requirement_map[0]?.effective_model]] : [])),
  )

export const arePinnedModelsEqual = (left: PinnedModels, right: PinnedModels): boolean =>
  ROLES.every((role) => left[role] === right[role])

const getProviderForModel = (model: string) => (model.startsWith('glm') ? 'zai' : 'anthropic')

/**
 * Returns the model that the spawn must run on, or `refused`.
 * @param requestedModel The concrete model id that the spawn requests, or null if it requests none.
 */
export function getExpectedModel(
  isArmed: boolean,
  pinnedModels: PinnedModels,
  role: Role,
  requestedModel: Model | null,
): string {
  const pinnedModel = isArmed ? pinnedModels[role] : undefined
  if (!pinnedModel) return requestedModel ?? 'claude-opus-5-6'
  if (!requestedModel) return pinnedModel
  return getProviderForModel(requestedModel) === getProviderForModel(pinnedModel) ? requestedModel : 'refused'
}
