import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { routingPolicySchema } from '../policy/schema.ts'
import { createPolicySet, serializeSnapshot } from './snapshot.ts'
import { createStoredSet, listRepositoryPolicies } from './stored-set.ts'

const REPOS = ['acme/api', 'acme/api-2', 'x.acme/api']
const MISLEADING_TEXTS = ['acme/api', '"acme/api"', '"repo_ids": []', '\n    {', '\n    }', 'é']

const policyArbitrary = fc.record({
  match: fc.record({
    repo_ids: fc.subarray(REPOS),
    principal_ids: fc.subarray(MISLEADING_TEXTS),
    model_requirements: fc.subarray([{ kind: 'concrete_model', value: 'acme/api' }]),
  }),
  action: fc.record({ allowed_patterns: fc.subarray(MISLEADING_TEXTS) }),
})

test("searching a stored snapshot finds exactly a repository's policies, in order", () =>
  fc.assert(
    fc.property(fc.array(policyArbitrary, { maxLength: 8 }), fc.constantFrom(...REPOS), (inputs, repo) => {
      const set = createPolicySet(
        1,
        inputs.map((input, index) => routingPolicySchema.parse({ id: `p${index}`, ...input })),
      )
      const storedSet = createStoredSet(Buffer.from(serializeSnapshot(set)), set.revision, set.content_hash)

      expect(listRepositoryPolicies(storedSet, repo)).toEqual(
        set.policies.filter(({ match }) => match.repo_ids.length === 0 || match.repo_ids.includes(repo)),
      )
      expect(storedSet).toEqual(set)
    }),
    { seed: 1 },
  ))
