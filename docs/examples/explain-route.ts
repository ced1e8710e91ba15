import { explain, hashPolicies, routeContextSchema, routingPolicySchema, validatePolicies } from 'hydraflow-routing'

const policies = [routingPolicySchema.parse({ id: 'anthropic-only', action: { provider_lock: 'anthropic' } })]
const context = routeContextSchema.parse({
  repo: { version: 'canonical', canonical: 'acme/project-x', runtime_slug: 'acme-project-x' },
  repo_class: 'client',
  principal_id: 'reviewer',
  model_requirement: { kind: 'concrete_model', value: 'glm-5.3' },
  accounts: [{ account_id: 'legacy-anthropic', provider_binding: 'anthropic', configured: true }],
})

const { outcome, reason } = explain(context, { revision: 1, policies, content_hash: hashPolicies(policies) }, 'ok')
console.log(validatePolicies(policies).length, outcome, reason) // 0 held no-eligible-account
