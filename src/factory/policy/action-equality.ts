import { getRequirementKey } from '../../protocol/model.ts'
import { normalizeName } from '../../protocol/text.ts'
import type { PolicyAction } from './schema.ts'

type RequirementMapping = PolicyAction['requirement_map'][number]

/**
 * Structural equality. List order is significant, an absent list equals an empty one, and requirement values are
 * compared case-insensitively. It allocates nothing, because the resolver calls it for every tied policy.
 */
export const areActionsEqual = (left: PolicyAction, right: PolicyAction): boolean =>
  left.provider_lock === right.provider_lock &&
  left.on_unavailable === right.on_unavailable &&
  left.forbid_direct_bypass === right.forbid_direct_bypass &&
  areListsEqual(left.account_pool, right.account_pool) &&
  areListsEqual(left.allowed_patterns, right.allowed_patterns) &&
  areListsEqual(left.fallback_on, right.fallback_on) &&
  areListsEqual(left.additional_models, right.additional_models) &&
  areListsEqual(left.requirement_map, right.requirement_map, areMappingsEqual)

const areMappingsEqual = (left: RequirementMapping, right: RequirementMapping): boolean =>
  left.effective_model === right.effective_model &&
  areListsEqual(left.fallback_models, right.fallback_models) &&
  left.requirement.kind === right.requirement.kind &&
  (left.requirement.value === right.requirement.value ||
    normalizeName(left.requirement.value) === normalizeName(right.requirement.value))

const EMPTY_LIST: never[] = []

function areListsEqual<Item>(
  left: Item[] = EMPTY_LIST,
  right: Item[] = EMPTY_LIST,
  isEqual: (left: Item, right: Item) => boolean = Object.is,
): boolean {
  if (left.length !== right.length) return false
  for (let index = 0; index < left.length; index++)
    if (!isEqual(left[index] as Item, right[index] as Item)) return false
  return true
}

/** Two keys are equal if and only if `areActionsEqual` is true for their actions. */
export const getActionKey = (action: PolicyAction): string =>
  JSON.stringify([
    action.provider_lock,
    action.on_unavailable,
    action.forbid_direct_bypass,
    action.account_pool,
    action.allowed_patterns,
    action.fallback_on,
    action.additional_models ?? [],
    action.requirement_map.map((map) => [
      getRequirementKey(map.requirement),
      map.effective_model,
      map.fallback_models ?? [],
    ]),
  ])
