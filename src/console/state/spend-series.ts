import { formatIsoTime } from '../../io/time.ts'
import type { SpendResponse } from '../../protocol/spend.ts'

export const DAY_MS = 86_400_000

/** This many of the most expensive keys have their own color; all other keys share the next one. */
export const MAX_COLORED_SERIES = 6

export interface DayBar {
  day: string
  /** Cost in USD by series, in the order of the response's `groups`. */
  parts: number[]
  total: number
}

/** Returns one bar for every day of the range, including days without spend. */
export function buildDayBars({ query, groups, series, rest, as_of }: SpendResponse): DayBar[] {
  const ranks = new Map(groups.map(({ key }, rank) => [key, Math.min(rank, MAX_COLORED_SERIES)]))
  const bars = new Map<string, DayBar>()
  function getOrCreateBar(day: string): DayBar {
    const bar = bars.get(day) ?? { day, parts: Array(MAX_COLORED_SERIES + 1).fill(0), total: 0 }
    bars.set(day, bar)
    return bar
  }
  for (let timeMs = Date.parse(query.since ?? as_of); timeMs <= Date.parse(as_of); timeMs += DAY_MS)
    getOrCreateBar(formatIsoTime(timeMs).slice(0, 10))
  for (const point of [...series, ...(rest?.series ?? [])]) {
    const { day, total_cost_usd } = point
    const bar = getOrCreateBar(day)
    const rank = ('key' in point ? ranks.get(point.key as string | null) : undefined) ?? MAX_COLORED_SERIES
    bar.parts[rank] = (bar.parts[rank] ?? 0) + total_cost_usd
    bar.total += total_cost_usd
  }
  return [...bars.values()]
}

export interface SpendPoint {
  timeMs: number
  usd: number
}

/** Returns the running total of a report by day: 0 at its start, then the total at the end of each day until `as_of`. */
export function buildCumulativeSpend({ query, groups, as_of }: SpendResponse): SpendPoint[] {
  const nowMs = Date.parse(as_of)
  const startMs = Date.parse(query.since ?? groups[0]?.key ?? as_of)
  const costByDay = new Map(groups.map(({ key, total_cost_usd }) => [Date.parse(key ?? ''), total_cost_usd]))
  const points = [{ timeMs: startMs, usd: 0 }]
  let usd = 0
  for (let dayMs = startMs - (startMs % DAY_MS); dayMs <= nowMs; dayMs += DAY_MS) {
    usd += costByDay.get(dayMs) ?? 0
    points.push({ timeMs: Math.min(dayMs + DAY_MS, nowMs), usd })
  }
  return points
}

/** Returns evenly spaced round values from 0 to at least `maxValue`. */
export function computeAxisTicks(maxValue: number): number[] {
  const minStep = Math.max(maxValue, 0.0004) / 4
  const magnitude = 10 ** Math.floor(Math.log10(minStep))
  const step = magnitude * ([1, 2, 5].find((factor) => factor * magnitude >= minStep) ?? 10)
  return Array.from({ length: Math.max(1, Math.ceil(maxValue / step)) + 1 }, (_, index) => index * step)
}
