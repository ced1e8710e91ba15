import assert from 'node:assert/strict'
import { hashPolicies } from '../../src/factory/policy/hash.ts'
import { mutationSchema } from '../../src/factory/workspace/mutation.ts'
import { scenario } from '../../world/index.ts'
import { createWorkspaceFixture, getMainPolicyModel, POLICIES_PATH } from './_fixture.ts'

const ROLLBACK = mutationSchema.parse({ kind: 'rollback', expected_revision: 0, target_revision: 0 })
const WRITE_COUNT = 4

export default scenario({
  guarantee:
    'During concurrent saves, every reader sees one complete revision, and none reports an open transaction as corruption.',
  adr: ['0140 D3', '0140 D8'],
  proves: ['reader-never-sees-half-revision', 'matrix-is-one-revision', 'history-waits-for-writer'],
  sometimes: ['a read inside a transaction'],
  async run({ factory, sleep, reached, choose }) {
    const fixture = createWorkspaceFixture(factory)
    const { faults } = factory.host
    await factory.start()
    let isWriting = true
    const pollWhileWriting = async (readOnce: () => Promise<void>) => {
      for (; isWriting; await sleep(8)) await readOnce()
    }

    // Block one reader as it opens a file, so that complete saves occur between its reads.
    const blockedFileName = choose.oneOf('stalled at', ['policies.json', 'policy-audit.jsonl', 'policy-journal.json'])
    const diskHold = faults.hold(
      ({ call, path }) => call === 'open' && path.endsWith(blockedFileName) && remainingHoldCount-- > 0,
    )
    let remainingHoldCount = 1
    const blockedPreview = fixture.withWorkspace((workspace) => workspace.preview(ROLLBACK))
    await diskHold.arrived

    const observedRevisions = new Set<number>()
    await Promise.all([
      fixture.createRevisions(WRITE_COUNT).then(() => {
        isWriting = false
        diskHold.release()
      }),
      fixture.withWorkspace((workspace) =>
        pollWhileWriting(async () => {
          const { state, set } = await workspace.read()
          assert.notEqual(state, 'corrupt')
          assert.equal(hashPolicies(set.policies), set.content_hash)
          assert.equal(getMainPolicyModel(set), set.revision === 0 ? undefined : `glm-${set.revision}`)
          if (fixture.files.exists(fixture.paths.journal)) reached('a read inside a transaction')
          observedRevisions.add(set.revision)
        }),
      ),
      fixture.withWorkspace((workspace) =>
        pollWhileWriting(async () => assert.equal((await workspace.preview(ROLLBACK)).rejection, null)),
      ),
      pollWhileWriting(async () => assert.deepEqual((await factory.api(`${POLICIES_PATH}/audit`)).json.problems, [])),
      pollWhileWriting(async () => {
        const { policy_revision: revision, cells } = (await factory.api(`${POLICIES_PATH}/effective`)).json
        for (const cell of cells)
          assert.deepEqual(
            [cell.policy_revision, cell.effective_model],
            [revision, revision ? `glm-${revision}` : null],
          )
      }),
    ])
    assert(observedRevisions.size > 1, 'the reader must observe more than one revision')
    assert.equal((await blockedPreview).rejection, null)
  },
})
