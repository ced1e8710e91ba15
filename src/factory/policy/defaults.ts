import { type PolicyInput, type RoutingPolicy, routingPolicySchema } from './schema.ts'

const DEFAULTS = routingPolicySchema.parse({ id: '-', guardrail: undefined, action: { additional_models: undefined } })

export const { match: DEFAULT_MATCH, action: DEFAULT_ACTION } = DEFAULTS

/** Returns `policy` without its default values. Parsing the result yields `policy` again. */
export function omitDefaults(policy: RoutingPolicy): PolicyInput {
  const { match: _, action: __, ...topLevelFields } = pickNonDefaultFields(policy, DEFAULTS)
  const [match, action] = [
    pickNonDefaultFields(policy.match, DEFAULTS.match),
    pickNonDefaultFields(policy.action, DEFAULTS.action),
  ]
  if (action.requirement_map)
    action.requirement_map = action.requirement_map.map(({ requirement, effective_model, ...otherFields }) => ({
      requirement,
      effective_model,
      ...otherFields,
    }))
  const input: PolicyInput = { id: policy.id, ...topLevelFields }
  if (Object.keys(match).length > 0) input.match = match
  if (Object.keys(action).length > 0) input.action = action
  return input
}

/** Iterates in the key order of `defaults`, because a stored policy has sorted keys. A default list is empty. */
function pickNonDefaultFields<Part extends object>(part: Part, defaults: Part): Partial<Part> {
  const fields: Partial<Part> = {}
  for (const key in defaults) {
    const value = part[key]
    if (Array.isArray(value) && defaults[key] ? value.length > 0 : value !== defaults[key]) fields[key] = value
  }
  return fields
}
