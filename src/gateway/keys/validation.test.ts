import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { createLegacyAccount, listEligibleAccounts } from '../../protocol/account.ts'
import { mintV2RequestSchema } from '../../protocol/mint.ts'
import { INVOCATION_MODES } from '../../protocol/worker.ts'
import { chooseRoute } from '../accounts/selection.ts'
import { getKeyPolicyViolation, getRejectionReason, listCandidateRoutes } from './validation.ts'

const anyText = fc.string({ unit: fc.integer({ min: 0, max: 0xffff }).map(String.fromCharCode), minLength: 1 })
const createBiasedArbitrary = (...commonValues) =>
  fc.oneof({ arbitrary: fc.constantFrom(...commonValues), weight: 8 }, { arbitrary: anyText, weight: 1 })

const requests = fc
  .record({
    request_face: fc.constantFrom(...INVOCATION_MODES),
    repo: createBiasedArbitrary('a/b', ' A/B'),
    repo_slug: createBiasedArbitrary('a-b', 'A-B '),
    effective_model: createBiasedArbitrary('claude-opus-4-8', 'glm-5.3', 'claude-opus-glm', ' '),
    ttl_seconds: fc.integer({ min: 1, max: 100 }),
    capture_bodies: fc.boolean(),
    requirement: fc.oneof(
      fc.tuple(fc.constant('literal_family'), fc.constantFrom('claude-opus', ' Claude-Sonnet')),
      fc.tuple(fc.constant('capability'), fc.constant('balanced')),
      fc.tuple(fc.constant('concrete_model'), anyText),
    ),
  })
  .map(({ requirement: [requirement_kind, requirement_value], ...fields }) =>
    mintV2RequestSchema.parse({
      ...{ mint_attempt_id: 'a', dispatch_id: 'd', route_decision_id: 'r', principal_kind: 'role', principal_id: 'p' },
      ...{ repo_class: 'hydraflow', requirement_kind, requirement_value, ...fields },
    }),
  )

const accounts = [{ ...createLegacyAccount('anthropic'), target: {} }, createLegacyAccount('zai-harness')]
const registry = {
  getEligibleAccounts: (criteria) =>
    new Map(listEligibleAccounts(accounts, criteria).map((account) => [account.id, account])),
}
const availability = { getState: () => 'enabled', getCooldownCause: () => null }
const settings = Object.freeze({ maxKeyTtlSeconds: 80, bodyCaptureRepos: ['a-b'] })

function evaluateRequest(request) {
  const choice = chooseRoute(listCandidateRoutes(request, registry), availability)
  const reason = getRejectionReason(request) ?? choice.reason ?? getKeyPolicyViolation(request, settings)
  return { reason, provider: choice.accounts?.[0].provider }
}

test('verdict-is-pure-and-total: every valid request gets one deterministic result and is not mutated', async () => {
  const reasons = new Set()

  await fc.assert(
    fc.property(requests, (request) => {
      const result = evaluateRequest(Object.freeze(request))
      reasons.add(result.reason)
      expect(evaluateRequest(structuredClone(request))).toEqual(result)
      if (result.reason === null) expect([result.provider, request.ttl_seconds <= 80]).toEqual(['anthropic', true])
    }),
    { seed: 141, numRuns: 2000 },
  )

  expect(reasons.size).toBe(8)
})
