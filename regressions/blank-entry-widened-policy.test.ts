// The console's form dropped a stored blank entry. An empty list matches any value, so editing `priority` widened the
// policy.
import { expect, test } from 'vitest'
import { toDraft } from '../src/console/state/draft.ts'
import { buildMutation } from '../src/console/state/edit.ts'
import { routingPolicySchema } from '../src/factory/policy/schema.ts'

const repo = 'acme/widgets'

test.each([
  { action: { allowed_patterns: [''] } },
  { action: { account_pool: [' '] } },
  { match: { principal_ids: [''] } },
  { match: { model_requirements: [{ kind: 'concrete_model', value: ' ' }] } },
])('editing the priority preserves %j', ({ match, action }) => {
  const policy = routingPolicySchema.parse({ id: 'a', match: { repo_ids: [repo], ...match }, action })
  const base = toDraft(policy)
  const intent = { kind: 'update', base, draft: { ...base, priority: '5' } }

  expect(buildMutation({ repo, intent, pinnedRevision: 1 }).policy).toEqual({ ...policy, priority: 5 })
})
