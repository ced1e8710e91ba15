import assert from 'node:assert/strict'
import { DATA_ROOT, GATEWAY_URL, readFixtureDirectory, scenario } from '../../world/index.ts'
import { EXPECTED, FIXTURE_DIRECTORY } from './_release-0-1-0.ts'

const FILES = readFixtureDirectory(`${FIXTURE_DIRECTORY}/data-root`)
const { canary_repo: CANARY_REPO, repos: REPOS } = EXPECTED.data_root

export default scenario({
  guarantee: 'A data root written by 0.1.0 opens with every revision and shadow record, and its canary still enforces.',
  seeds: 1,
  async run({ factory, upstream }) {
    factory.host.files.writeAll(DATA_ROOT, FILES)
    factory.configure({ gateway_base_url: GATEWAY_URL })
    const getJson = async (path: string, repo: string) => (await factory.api(`/api/gateway/${path}?repo=${repo}`)).json

    for (const [repo, expected] of Object.entries(REPOS)) {
      const { revision, content_hash, policies } = await getJson('policies', repo)
      assert.deepEqual(
        [revision, content_hash, policies.map(({ id }: { id: string }) => id)],
        [expected.revision, expected.content_hash, expected.policy_ids],
      )
      const { verified, record_count, head_record_hash } = await getJson('policies/audit', repo)
      assert.deepEqual(
        [verified, record_count, head_record_hash],
        [true, expected.record_count, expected.head_record_hash],
      )
      const { chain, total, divergence } = await getJson('shadow', repo)
      assert.deepEqual({ verified: chain.verified, total, divergence }, { verified: true, ...expected.shadow })
    }

    const { exitCode } = await factory.spawn({ repo: CANARY_REPO, role: 'planner' })
    assert.equal(exitCode, 0)
    assert.deepEqual(
      upstream.requests.map(({ lane }) => lane),
      ['zai-harness'],
    )
    const { chain } = await getJson('shadow', CANARY_REPO)
    assert.deepEqual([chain.verified, chain.record_count - 1], [true, REPOS[CANARY_REPO]?.shadow.total])

    for (const [repo, { revision, content_hashes }] of Object.entries(REPOS)) {
      for (const [index, expectedHash] of content_hashes.entries()) {
        const mutation = { kind: 'rollback', expected_revision: revision + index, target_revision: index + 1 }
        const reply = await factory.mutate(mutation, repo)
        assert.equal(reply.json.content_hash, expectedHash, `rollback of ${repo} to ${index + 1}: ${reply.text}`)
      }
      assert.equal((await getJson('policies/audit', repo)).verified, true)
    }
  },
})
