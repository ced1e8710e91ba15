import assert from 'node:assert/strict'
import type { PreviewResponse } from '../../src/factory/api/wire.ts'
import { formatRequirement, formatRoute } from '../../src/factory/policy/format.ts'
import { REPO, scenario } from '../../world/index.ts'
import { buildDefaultModelPolicy, buildGuardrail, OTHER_REPO } from './_support.ts'

const EXPLORER_MATCH = { roles: ['explorer'], request_faces: ['agentic'] }

export default scenario({
  guarantee: 'The preview of a host change lists what moves in each repository, given its class and its own policies.',
  adr: ['0140 D8'],
  seeds: 1,
  async run({ factory }) {
    const client = { gateway_repo_class: 'client' } as const
    factory.configure({
      repos: { [REPO]: client, 'acme/b': client, 'acme/c': client, [OTHER_REPO]: {}, 'acme/own': {} },
    })
    for (const repo of [REPO, 'acme/own'])
      await factory.save(buildDefaultModelPolicy('own', { repo_ids: [repo], ...EXPLORER_MATCH }, ['glm-5.3']), repo)
    const policies = [
      buildDefaultModelPolicy('explorers', EXPLORER_MATCH, ['haiku']),
      buildGuardrail({ provider_lock: 'anthropic' }, { repo_classes: ['client'], ...EXPLORER_MATCH }),
    ]

    const { json } = await factory.api('/api/gateway/policies/preview?scope=host', {
      body: { kind: 'apply', policies, expected_revision: 0 },
    })

    const { writable, repositories = [] }: PreviewResponse = json
    const toHaiku = 'capability:balanced: legacy route to haiku on legacy-anthropic'
    const refuseGlm = 'concrete_model:glm-5.2: legacy route to rejected: guardrail-violation of client-limits'
    assert(writable)
    assert.deepEqual(
      repositories.map(({ repos, moves }) => [
        repos,
        ...moves.map(
          (move) => `${formatRequirement(move.requirement)}: ${formatRoute(move.before)} to ${formatRoute(move.after)}`,
        ),
      ]),
      [
        [
          [REPO],
          'capability:balanced: glm-5.3 on legacy-zai-harness to rejected: guardrail-violation of client-limits',
          refuseGlm,
        ],
        [['acme/b', 'acme/c'], toHaiku, refuseGlm],
        [[OTHER_REPO], toHaiku],
      ],
    )
  },
})
