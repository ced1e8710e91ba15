import assert from 'node:assert/strict'
import { buildMintRequest, buildUnboundMintRequest, REPO, scenario } from '../../world/index.ts'

export default scenario({
  guarantee:
    'Body capture is allowed for exactly the repositories in GATEWAY_BODY_CAPTURE_REPOS, in any spelling, and then happens.',
  adr: ['0141 D4'],
  proves: ['capture-list-matches-exactly'],
  seeds: 1,
  stores: ['file', 'postgres'],
  async run({ gateway, choose }) {
    const listedRepo = choose.each('listed as', [
      'acme-project-x',
      'Acme-Project-X',
      REPO,
      `git@github.com:${REPO}.git`,
    ])
    await gateway.start({ GATEWAY_BODY_CAPTURE_REPOS: listedRepo })
    const captureOptions = { repo_class: 'hydraflow', capture_bodies: true } as const

    for (const repo_slug of ['acme-project-x', 'Acme-Project-X', REPO]) {
      await gateway.send((await gateway.unboundKey({ ...captureOptions, repo_slug })).token)
      const row = gateway.ledger().at(-1)
      assert.deepEqual([row?.body_capture_policy, row?.body_capture_complete], ['full', true])
    }
    for (const repo of ['acme/project', 'acme/project-x2']) {
      const overrides = { ...captureOptions, repo, repo_slug: repo.replace('/', '-') }
      const { decision } = await gateway.mint(buildMintRequest(repo, overrides))
      const { status } = await gateway.control(
        'POST',
        '/control/v1/keys',
        buildUnboundMintRequest({ ...captureOptions, repo_slug: overrides.repo_slug }),
      )
      assert.deepEqual([decision.reason.split(':')[0], status], ['key-policy-refused', 422])
    }
  },
})
