import assert from 'node:assert/strict'
import { mutationSchema } from '../../src/factory/workspace/mutation.ts'
import { isMutationError } from '../../src/factory/workspace/mutation-error.ts'
import { buildPinPolicy, scenario } from '../../world/index.ts'
import { chooseWorkspaceFixture, createRange, matchDiskOperation } from './_fixture.ts'

const buildUpdateMutation = (expected_revision: number, model: string) => ({
  kind: 'update',
  expected_revision,
  policy: buildPinPolicy('main', model),
})

export default scenario({
  guarantee:
    'Of concurrent writers at one revision, one commits and the rest get stale-revision; waiting for the lock has a timeout.',
  adr: ['0140 D3'],
  proves: ['writers-are-serialised', 'stale-save-is-409', 'conflict-never-retried'],
  async run({ factory, choose, race, elapsedMs }) {
    const fixture = chooseWorkspaceFixture({ factory, choose })
    await factory.save(buildPinPolicy('main', 'glm-1'), fixture.repo)

    // Even-numbered writers use the factory's API; odd-numbered writers use their own processes.
    const rejections = await race(choose.between('writers', 2, 5), async (writerIndex) => {
      const mutation = buildUpdateMutation(1, `glm-2.${writerIndex}`)
      if (writerIndex % 2 === 0) {
        const { status, json } = await factory.mutate(mutation, fixture.repo)
        assert.equal(status, json.code ? 409 : 200)
        return json.code ? json : null
      }
      const result = await fixture.applyMutation(mutation)
      return isMutationError(result) ? result : null
    })
    assert.equal(rejections.filter((rejection) => rejection === null).length, 1)
    for (const rejection of rejections.filter(Boolean))
      assert.deepEqual([rejection.code, rejection.actual_revision], ['stale-revision', 2])
    assert.deepEqual(fixture.assertConsistent(), [1, 2])

    // Each mutation expects the previous one's revision, so all succeed only in FIFO order.
    const queuedResults = await fixture.withWorkspace((workspace) =>
      Promise.all(
        [2, 3, 4, 5].map((expectedRevision) =>
          workspace.apply(
            mutationSchema.parse(buildUpdateMutation(expectedRevision, `glm-${expectedRevision}`)),
            'alice',
          ),
        ),
      ),
    )
    assert.deepEqual(queuedResults.filter(isMutationError), [])

    const diskHold = factory.host.faults.hold(matchDiskOperation('rename', 'policies.json'))
    const blockedSave = fixture.saveMutation(buildUpdateMutation(6, 'glm-7'))
    await diskHold.arrived
    const startMs = elapsedMs()
    const { status, json } = await factory.mutate(buildUpdateMutation(6, 'glm-8'), fixture.repo)
    assert.deepEqual([status, json.code], [503, 'storage-unavailable'])
    assert.equal(Math.floor((elapsedMs() - startMs) / 1000), 10)
    diskHold.release()
    await blockedSave
    assert.deepEqual(fixture.assertConsistent(), createRange(7))
  },
})
