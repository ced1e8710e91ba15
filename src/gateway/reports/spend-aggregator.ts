import type { Spend, SpendGroup, SpendPoint, SpendQuery, SpendTotals } from '../../protocol/spend.ts'
import { compareStrings } from '../../protocol/text.ts'
import type { Dimension, GroupKeys } from './dimensions.ts'
import { addSums, createEmptySums, type Sums, toSpendTotals } from './sums.ts'

/** The maximum number of groups and series points in one report. It bounds the report's memory use. */
export const MAX_REPORT_ENTRIES = 100_000

export class ReportTooLarge extends Error {
  constructor() {
    super(`the report has more than ${MAX_REPORT_ENTRIES} groups; narrow it with since, until or a filter`)
  }
}

export interface GroupFilter {
  /** The dimensions that `matches` reads. */
  dimensions: readonly Dimension[]
  matches(keys: GroupKeys): boolean
}

type Groups = Map<string | null, Sums>

const FILTER_NAMES = ['repo', 'role', 'account', 'issue', 'pr'] as const

/** Lets open streams run. */
type YieldControl = () => Promise<void>

const GROUPS_PER_CHUNK = 2000

const compareByKey = (left: SpendGroup, right: SpendGroup): number => compareStrings(left.key ?? '', right.key ?? '')
const compareByCostDescending = (left: SpendGroup, right: SpendGroup): number =>
  right.total_cost_usd - left.total_cost_usd || compareByKey(left, right)

/** Sorts in chunks, so that the final sort has only to merge them. */
async function listGroups(groups: Groups, compare: typeof compareByKey, yieldControl: YieldControl) {
  const sortedChunks: SpendGroup[] = []
  let chunk: SpendGroup[] = []
  for (const [key, sums] of groups) {
    if (chunk.push({ key, ...toSpendTotals(sums) }) < GROUPS_PER_CHUNK) continue
    sortedChunks.push(...chunk.sort(compare))
    chunk = []
    await yieldControl()
  }
  return sortedChunks.concat(chunk).sort(compare)
}

function sumGroups(groups: Groups, selected: readonly SpendGroup[]): SpendTotals {
  const total = createEmptySums()
  for (const { key } of selected) addSums(total, groups.get(key) as Sums)
  return toSpendTotals(total)
}

/** Returns the points of `days`, and a point per day that sums all but the `top` costliest keys. */
async function buildSeries(days: Map<string, Groups>, top: number | undefined, yieldControl: YieldControl) {
  const keyTotals: Groups = new Map()
  if (top !== undefined)
    for (const points of days.values())
      for (const [key, sums] of points) addSums(keyTotals.getOrInsertComputed(key, createEmptySums), sums)
  const topGroups = (await listGroups(keyTotals, compareByCostDescending, yieldControl)).slice(0, top)
  const topKeys = new Set(topGroups.map(({ key }) => key))
  const series: SpendPoint[] = []
  const restSeries: Array<SpendTotals & { day: string }> = []
  for (const [day, points] of [...days].sort(([left], [right]) => compareStrings(left, right))) {
    const omitted: SpendGroup[] = []
    for (const point of await listGroups(points, compareByKey, yieldControl)) {
      if (top === undefined || topKeys.has(point.key)) series.push({ day, ...point })
      else omitted.push(point)
    }
    if (omitted.length > 0) restSeries.push({ day, ...sumGroups(points, omitted) })
    await yieldControl()
  }
  return { series, restSeries }
}

/** Filters and groups sums for `query`. The caller applies `since` and `until`, and turns `budget` into `filter`. */
export function createSpendAggregator(query: SpendQuery, filter?: GroupFilter) {
  const { by, split } = query
  const filterNames = FILTER_NAMES.filter((name) => query[name] !== undefined)
  const total = createEmptySums()
  const groups: Groups = new Map()
  const days = new Map<string, Groups>()
  let entryCount = 0

  function matchesFilters(keys: GroupKeys): boolean {
    return filterNames.every((name) => {
      const expected = query[name]
      return typeof expected === 'number' ? keys[name]?.endsWith(`#${expected}`) : keys[name] === expected
    })
  }

  function createGroupSums(): Sums {
    if (++entryCount > MAX_REPORT_ENTRIES) throw new ReportTooLarge()
    return createEmptySums()
  }

  return {
    /** The dimensions that the `keys` argument of `add` must include. */
    dimensions: [by, ...filterNames, ...(split ? [split, 'day' as const] : []), ...(filter?.dimensions ?? [])],

    add(keys: GroupKeys, sums: Sums): void {
      if (!matchesFilters(keys) || filter?.matches(keys) === false) return
      addSums(total, sums)
      addSums(groups.getOrInsertComputed(keys[by] ?? null, createGroupSums), sums)
      if (!split) return
      const points = days.getOrInsertComputed(String(keys.day), () => new Map())
      addSums(points.getOrInsertComputed(keys[split] ?? null, createGroupSums), sums)
    },

    async buildReport(yieldControl: YieldControl = async () => {}): Promise<Omit<Spend, 'unreadable_rows'>> {
      const listed = await listGroups(groups, compareByCostDescending, yieldControl)
      const omitted = listed.splice(query.top ?? listed.length)
      if (by === 'day') listed.sort(compareByKey)
      const { series, restSeries } = await buildSeries(days, query.top, yieldControl)
      const rest = { group_count: omitted.length, total: sumGroups(groups, omitted), series: restSeries }
      return {
        query,
        total: toSpendTotals(total),
        groups: listed,
        series,
        ...(omitted.length + restSeries.length > 0 && { rest }),
      }
    },
  }
}
