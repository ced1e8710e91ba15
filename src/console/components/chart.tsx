// Coordinates are percentages, so a chart resizes with the page without DOM measurement or distorted text.
import type { ReactNode } from 'react'
import { formatMoney } from '../../protocol/format.ts'
import type { SpendResponse } from '../../protocol/spend.ts'
import { formatRoundMoney, formatShortDate } from '../format.ts'
import type { Period } from '../state/budget-usage.ts'
import {
  buildCumulativeSpend,
  buildDayBars,
  computeAxisTicks,
  DAY_MS,
  MAX_COLORED_SERIES,
  type SpendPoint,
} from '../state/spend-series.ts'

const MAX_DATE_LABELS = 7

interface ChartFrameProps {
  label: string
  maxUsd: number
  /** The labels of the horizontal axis, at percentages of its width. */
  dateLabels: Array<{ x: number; text: string }>
  /** Receives a function that maps an amount to its distance from the top, in percent. */
  children(toY: (usd: number) => number): ReactNode
}

function ChartFrame({ label, maxUsd, dateLabels, children }: ChartFrameProps) {
  const ticks = computeAxisTicks(maxUsd)
  const toY = (usd: number) => 100 - (100 * usd) / (ticks.at(-1) ?? 1)
  const labelInterval = Math.ceil(dateLabels.length / MAX_DATE_LABELS)
  return (
    <div className="chart-frame">
      <svg className="chart" role="img" aria-label={label}>
        {ticks.map((usd) => (
          <g key={usd}>
            <line className="grid" x1="0" x2="100%" y1={`${toY(usd)}%`} y2={`${toY(usd)}%`} />
            <text x={-8} y={`${toY(usd)}%`} dy={4} textAnchor="end">
              {formatRoundMoney(usd)}
            </text>
          </g>
        ))}
        {children(toY)}
        {dateLabels
          .filter((_, index) => index % labelInterval === 0)
          .map(({ x, text }) => (
            <text key={x} className="date" x={`${x}%`} y="100%" dy={18} textAnchor="middle">
              {text}
            </text>
          ))}
      </svg>
    </div>
  )
}

/** Draws a stacked bar for each day of `spend`. `getSeriesName` receives the index of a group. */
export function DailyChart({ spend, getSeriesName }: { spend: SpendResponse; getSeriesName(rank: number): string }) {
  const bars = buildDayBars(spend)
  const slotWidth = 100 / bars.length
  const width = Math.min(slotWidth * 0.7, 8)
  const getCenterX = (index: number) => (index + 0.5) * slotWidth
  const totals = bars.filter(({ total }) => total > 0).map(({ day, total }) => `${day} ${formatMoney(total)}`)
  return (
    <ChartFrame
      label={`Cost per day: ${totals.join(', ') || 'none'}`}
      maxUsd={Math.max(...bars.map(({ total }) => total))}
      dateLabels={bars.map(({ day }, index) => ({ x: getCenterX(index), text: formatShortDate(Date.parse(day)) }))}
    >
      {(toY) =>
        bars.flatMap(({ day, parts, total }, index) => {
          let stackedUsd = 0
          return [...parts.entries()].map(([rank, usd]) => {
            stackedUsd += usd
            const name = rank < MAX_COLORED_SERIES ? getSeriesName(rank) : 'all others'
            return (
              usd > 0 && (
                <rect
                  key={`${day} ${rank}`}
                  className={`series-${rank}`}
                  x={`${getCenterX(index) - width / 2}%`}
                  width={`${width}%`}
                  y={`${toY(stackedUsd)}%`}
                  height={`${100 - toY(usd)}%`}
                >
                  <title>{`${day}, ${name}: ${formatMoney(usd)} of ${formatMoney(total)}`}</title>
                </rect>
              )
            )
          })
        })
      }
    </ChartFrame>
  )
}

interface CumulativeChartProps {
  /** A report by day. */
  spend: SpendResponse
  /** Null for a limit that never resets. */
  period: Period | null
  /** The time zone in which `period` starts at midnight. The default is UTC. */
  timeZone?: string
  limitUsd: number | null
  projectedUsd: number | null
}

/** Draws the running total of `spend`, its projection to the end of `period`, and the limit. */
export function CumulativeChart({ spend, period, timeZone, limitUsd, projectedUsd }: CumulativeChartProps) {
  const points = buildCumulativeSpend(spend)
  const [first, last] = [points[0], points.at(-1)] as [SpendPoint, SpendPoint]
  const endMs = Math.max(period?.endMs ?? last.timeMs, first.timeMs + 1)
  const getXPercent = (timeMs: number) => (100 * (timeMs - first.timeMs)) / (endMs - first.timeMs)
  const dateLabels = Array.from({ length: Math.ceil((endMs - first.timeMs) / DAY_MS) }, (_, index) => {
    const timeMs = first.timeMs + index * DAY_MS
    // Noon keeps its date across a change of daylight saving time.
    return { x: getXPercent(timeMs), text: formatShortDate(timeMs + DAY_MS / 2, timeZone) }
  })
  const summary = [
    `${formatMoney(last.usd)} spent`,
    projectedUsd !== null && `${formatMoney(projectedUsd)} projected`,
    limitUsd !== null && `limit ${formatMoney(limitUsd)}`,
  ]
  return (
    <>
      <ChartFrame
        label={`Spend over time: ${summary.filter(Boolean).join(', ')}`}
        maxUsd={Math.max(last.usd, projectedUsd ?? 0, limitUsd ?? 0)}
        dateLabels={dateLabels}
      >
        {(toY) => {
          const formatPoints = (list: SpendPoint[]) =>
            list.map(({ timeMs, usd }) => `${getXPercent(timeMs)},${toY(usd)}`).join(' ')
          return (
            <svg viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden="true">
              <polygon className="area" points={formatPoints([...points, { ...last, usd: 0 }])} />
              <polyline className="spent" points={formatPoints(points)} />
              {projectedUsd !== null && (
                <polyline className="projected" points={formatPoints([last, { timeMs: endMs, usd: projectedUsd }])} />
              )}
              {limitUsd !== null && <line className="limit" x1={0} x2={100} y1={toY(limitUsd)} y2={toY(limitUsd)} />}
            </svg>
          )
        }}
      </ChartFrame>
      <p className="legend">
        <span className="spent">Spent</span>
        {projectedUsd !== null && <span className="projected">Projected</span>}
        {limitUsd !== null && <span className="limit">Limit {formatRoundMoney(limitUsd)}</span>}
      </p>
    </>
  )
}
