import { expect, test } from 'vitest'
import { createRecentRows } from './recent-rows.ts'

test("a busy repository does not evict another's rows, and only the least recently used repository is dropped", () => {
  const recentRows = createRecentRows()
  const addRow = (repo_slug, request_id = 0) => recentRows.add({ repo_slug, request_id })
  addRow('idle')
  addRow('Acme/Quiet')
  for (let index = 0; index < 300; index++) addRow('busy', index)

  expect(recentRows.list('acme-quiet')).toMatchObject({ rows: [{ repo_slug: 'Acme/Quiet' }], truncated: false })
  expect([recentRows.list().rows.length, recentRows.list('busy').rows[0].request_id]).toEqual([200, 299])

  addRow('idle')
  for (let index = 0; index < 98; index++) addRow(`other-${index}`)
  expect(['acme-quiet', 'idle'].map((slug) => recentRows.list(slug).rows.length)).toEqual([0, 2])
})
