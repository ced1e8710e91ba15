import { formatIsoTime } from '../../io/time.ts'
import type { BudgetPeriod } from '../../protocol/budget.ts'

/** A half-open interval. `start` and `end` are ISO timestamps in UTC, which compare correctly as strings. */
export interface Period {
  start: string
  end: string
  startMs: number
  endMs: number
}

/** Returns the period that contains the ISO `timestamp`. */
export type Calendar = (timestamp: string) => Period

/** Its bounds compare below and above every timestamp. */
export const UNBOUNDED_PERIOD: Period = { start: '', end: '~', startMs: -Infinity, endMs: Infinity }

const CACHED_PERIOD_COUNT = 3

const isWithinPeriod = ({ start, end }: Period, timestamp: string): boolean => timestamp >= start && timestamp < end

function computePeriod(unit: Exclude<BudgetPeriod, 'total'>, timeZone: string, timestamp: string): Period {
  const date = Temporal.Instant.fromEpochMilliseconds(Date.parse(timestamp)).toZonedDateTimeISO(timeZone).toPlainDate()
  const firstDate = date.subtract({ days: { day: 0, week: date.dayOfWeek - 1, month: date.day - 1 }[unit] })
  const duration = { [`${unit}s`]: 1 }
  // Without a time, `toZonedDateTime` returns the day's first instant, also if a transition skips midnight.
  const getStartMs = (day: Temporal.PlainDate) => day.toZonedDateTime(timeZone).epochMilliseconds
  const [startMs, endMs] = [getStartMs(firstDate), getStartMs(firstDate.add(duration))]
  const [start, end] = [formatIsoTime(startMs), formatIsoTime(endMs)]
  // A transition that sets the clock back across midnight repeats part of the previous date in the next period.
  return timestamp < end ? { start, end, startMs, endMs } : computePeriod(unit, timeZone, end)
}

/** The returned function caches recent periods, because time zone arithmetic costs more than the rest of admission. */
export function createCalendar(unit: BudgetPeriod, timeZone: string): Calendar {
  if (unit === 'total') return () => UNBOUNDED_PERIOD
  let recentPeriods: Period[] = []
  return (timestamp) => {
    for (const period of recentPeriods) if (isWithinPeriod(period, timestamp)) return period
    const period = computePeriod(unit, timeZone, timestamp)
    recentPeriods = [period, ...recentPeriods].slice(0, CACHED_PERIOD_COUNT)
    return period
  }
}
