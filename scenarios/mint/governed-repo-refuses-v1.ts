import assert from 'node:assert/strict'
import { buildUnboundMintRequest, REPO, scenario } from '../../world/index.ts'

const SPELLINGS = [REPO, 'acme-project-x', ' Acme/Project-X ', 'ACME-PROJECT-X']

export default scenario({
  guarantee:
    'From the next startup, no unbound key is minted for a repository in GATEWAY_GOVERNED_REPOS, in any spelling.',
  adr: ['0141 D4', '0141 D5'],
  proves: [
    'governed-repo-refuses-v1',
    'governed-set-is-server-owned',
    'governed-set-read-at-boot',
    'governed-match-ignores-spelling',
  ],
  seeds: 1,
  stores: ['file', 'postgres'],
  async run({ gateway, choose }) {
    const listGovernedRepos = async () => (await gateway.control('GET', '/control/v2/governed-repos')).json.repos
    const mintV1Key = (overrides: object) =>
      gateway.control('POST', '/control/v1/keys', { ...buildUnboundMintRequest(), ...overrides })
    assert.deepEqual(await listGovernedRepos(), [])

    // Mutate the same `env` object that the running gateway was started with.
    Object.assign(gateway.env, { GATEWAY_GOVERNED_REPOS: `acme/other,${choose.each('listed as', SPELLINGS)},` })
    assert.equal((await mintV1Key({})).status, 201)
    await gateway.start()

    for (const repo_slug of SPELLINGS) {
      const { status, json } = await mintV1Key({ repo_slug })
      assert.deepEqual([status, json.code], [422, 'governed-repo-requires-v2'])
    }
    assert.equal((await mintV1Key({ governed: false })).status, 422)
    assert.equal((await gateway.control('POST', '/control/v2/governed-repos', { repos: [] })).status, 405)
    assert.deepEqual(await listGovernedRepos(), ['acme-other', 'acme-project-x'])
    await gateway.unboundKey({ repo_slug: 'acme-project-xy' })
    assert.equal((await gateway.send((await gateway.boundKey()).token)).status, 200)
  },
})
