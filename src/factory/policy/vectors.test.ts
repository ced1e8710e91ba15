import { describe, expect, test } from 'vitest'
import { readVectors } from '../../../fixtures/vectors.ts'
import { toRepositorySlug } from '../../protocol/repo.ts'
import { parseRepositoryIdentity } from './context.ts'
import { hashPolicies } from './hash.ts'
import { explain } from './resolve.ts'
import { routeContextSchema, routingPolicySchema } from './schema.ts'
import { validatePolicies } from './validate.ts'

describe('resolver vectors', () => {
  test.each(readVectors('resolver'))('$name', (vector) => {
    const policies = routingPolicySchema.array().parse(vector.policies)
    const context = routeContextSchema.parse(vector.context)
    const set = { revision: vector.revision, policies, content_hash: hashPolicies(policies) }

    const decision = explain(context, set, vector.snapshot_state)

    expect(decision).toEqual({ ...vector.expect, explanation: { ...vector.expect.explanation, context } })
  })
})

describe('policy-set vectors', () => {
  test.each(readVectors('policy-set'))('$name', (vector) => {
    const { data } = routingPolicySchema.array().safeParse(vector.policies)

    const actual = data ? { content_hash: hashPolicies(data), issues: validatePolicies(data) } : { schema_error: true }

    expect(actual).toEqual(vector.expect)
  })
})

describe('repo-identity vectors', () => {
  test.each(readVectors('repo-identity'))('$name', ({ input, expect: expected }) => {
    const { canonical, runtime_slug } = parseRepositoryIdentity(input)

    expect({ canonical, runtime_slug, governed_form: toRepositorySlug(input) }).toEqual(expected)
  })
})
