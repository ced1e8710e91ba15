import assert from 'node:assert/strict'
import type { AuditResponse } from '../../src/factory/api/wire.ts'
import { MAX_PAGE_BYTES } from '../../src/factory/workspace/history.ts'
import { MAX_MUTATION_BYTES } from '../../src/factory/workspace/mutation.ts'
import { buildPinPolicy, scenario } from '../../world/index.ts'
import { createRange, createWorkspaceFixture, getMainPolicyModel } from '../workspace/_fixture.ts'
import { formatOutcome, MINIMAL_MUTATION, POLICIES_PATH } from './_support.ts'

const RECORD_BYTES = MAX_PAGE_BYTES / 4

export default scenario({
  guarantee:
    'Audit log pages are bounded by record count and by bytes, and together contain every record exactly once.',
  adr: ['0140 D5'],
  seeds: 1,
  async run({ factory, weather }) {
    weather('calm')
    const fixture = createWorkspaceFixture(factory)
    async function fetchAllPages(query: string): Promise<AuditResponse[]> {
      const pages: AuditResponse[] = []
      for (let before = ''; pages[0]?.truncated !== false; before = `&before=${pages[0]?.next_before}`)
        pages.unshift((await factory.api(`${POLICIES_PATH}/audit?${query}${before}`)).json)
      return pages
    }
    const getPageRevisions = (pages: AuditResponse[]) =>
      pages.map(({ records }) => records.map(({ payload }) => payload.new_revision))

    await fixture.createRevisions(5)
    const smallPages = await fetchAllPages('limit=2')
    assert.deepEqual(getPageRevisions(smallPages), [[1], [2, 3], [4, 5]])
    // The first record of a page is diffed against the last record of the previous page.
    const policyChanges = smallPages.flatMap(({ records }) => records).flatMap(({ changes }) => changes)
    assert.deepEqual(
      policyChanges.map(({ before, after }) =>
        [before, after].map((policy) => policy && getMainPolicyModel({ policies: [policy] })),
      ),
      createRange(5).map((revision) => [revision === 1 ? null : `glm-${revision - 1}`, `glm-${revision}`]),
    )
    assert.equal(formatOutcome(await factory.api(`${POLICIES_PATH}/audit?limit=501`)), '422 invalid-request')

    const filesBefore = fixture.readAllFiles()
    const buildPaddedMutation = (sizeBytes: number) => JSON.stringify(MINIMAL_MUTATION).padEnd(sizeBytes)
    assert.equal(formatOutcome(await factory.mutate(buildPaddedMutation(MAX_MUTATION_BYTES))), '409 stale-revision')
    assert.equal(
      formatOutcome(await factory.mutate(buildPaddedMutation(MAX_MUTATION_BYTES + 1))),
      '413 request-too-large',
    )
    assert.deepEqual(fixture.readAllFiles(), filesBefore)

    await fixture.saveMutation({
      kind: 'create',
      policy: buildPinPolicy('heavy', 'glm-1', { principal_ids: ['-'.repeat(RECORD_BYTES)] }),
    })
    for (const model of ['glm-7', 'glm-8', 'glm-9'])
      await fixture.saveMutation({ kind: 'update', policy: buildPinPolicy('main', model) })
    const [newestPage] = (await fetchAllPages('brief=1')).slice(-1)
    assert.deepEqual(getPageRevisions(newestPage ? [newestPage] : []), [[7, 8, 9]])
    assert(JSON.stringify(newestPage).length < 10_000, 'a page with brief=1 contained complete policy sets')
  },
})
