import type { LedgerRow } from '../../protocol/ledger.ts'
import { getGroupKey } from '../reports/dimensions.ts'

export const RECENT_CAPACITY = 200
const CAPACITY_PER_REPOSITORY = 50
const MAX_REPOSITORIES = 100

export interface RecentRows {
  capacity: number
  /** Newest first. */
  rows: LedgerRow[]
  /** True if older rows were evicted. */
  truncated: boolean
}

function createRingBuffer(capacity: number) {
  const rows: LedgerRow[] = []
  let addedCount = 0
  return {
    add(row: LedgerRow): void {
      rows[addedCount++ % capacity] = row
    },
    list(): RecentRows {
      const oldestIndex = addedCount % capacity
      const newestFirst = [...rows.slice(oldestIndex), ...rows.slice(0, oldestIndex)].reverse()
      return { capacity, rows: newestFirst, truncated: addedCount > capacity }
    },
  }
}

/** Retains the newest rows overall and per repository, so that a busy repository does not evict another's rows. */
export function createRecentRows() {
  const allRows = createRingBuffer(RECENT_CAPACITY)
  /** Ordered from the least recently used repository to the most. */
  const rowsBySlug = new Map<string | null, typeof allRows>()
  const createRepositoryBuffer = () => createRingBuffer(CAPACITY_PER_REPOSITORY)
  let lastSlug: string | null = null
  return {
    add(row: LedgerRow): void {
      const slug = getGroupKey(row, 'repo')
      const repositoryRows = rowsBySlug.getOrInsertComputed(slug, createRepositoryBuffer)
      allRows.add(row)
      repositoryRows.add(row)
      if (slug === lastSlug) return
      lastSlug = slug
      rowsBySlug.delete(slug)
      rowsBySlug.set(slug, repositoryRows)
      if (rowsBySlug.size > MAX_REPOSITORIES) rowsBySlug.delete(rowsBySlug.keys().next().value ?? null)
    },
    list: (slug?: string): RecentRows =>
      (slug === undefined ? allRows : (rowsBySlug.get(slug) ?? createRepositoryBuffer())).list(),
  }
}
