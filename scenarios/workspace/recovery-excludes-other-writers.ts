import assert from 'node:assert/strict'
import { isMutationError } from '../../src/factory/workspace/mutation-error.ts'
import { buildPinPolicy, catchCrash, scenario } from '../../world/index.ts'
import { createWorkspaceFixture, matchDiskOperation } from './_fixture.ts'

const buildUpdate = (model: string) => ({ kind: 'update', policy: buildPinPolicy('main', model) })

export default scenario({
  guarantee: 'Of the processes that race to recover an open transaction and then write, exactly one commits.',
  adr: ['0140 D3', '0140 D4'],
  seeds: 3,
  async run({ factory, choose, race }) {
    const fixture = createWorkspaceFixture(factory)
    await fixture.createRevisions(1)
    const crashPoint = choose.each('crash before', ['rename policies.json', 'write policy-audit.jsonl'])
    const [call, fileName] = crashPoint.split(' ') as ['rename' | 'write', string]
    factory.host.faults.crashAt(matchDiskOperation(call, fileName))
    await catchCrash(fixture.applyMutation(buildUpdate('glm-2')))
    const { revision } = fixture.readSnapshot()

    const results = await race(3, (index) => fixture.applyMutation(buildUpdate(`glm-3.${index}`), revision))

    assert.deepEqual(
      results.filter(isMutationError).map(({ code }) => code),
      ['stale-revision', 'stale-revision'],
    )
    assert.equal(fixture.assertConsistent().at(-1), revision + 1)
  },
})
