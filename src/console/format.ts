import { formatIsoTime } from '../io/time.ts'
import type { FailoverCause } from '../protocol/account.ts'
import { formatMoney } from '../protocol/format.ts'
import type { Requirement } from '../protocol/model.ts'
import type { RouteIdentity } from '../protocol/views.ts'
import { FAILOVER_LABELS } from './labels.ts'

const compactFormat = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 })

export const formatCompactCount = (value: number): string => compactFormat.format(value)

/** Rounds down, so that 100% means `part` equals `total`. */
export function formatPercent(part: number, total: number): string {
  if (total === 0) return '–'
  // In floating point, `1000 * total / total` can be less than 1000.
  return part === total ? '100%' : `${Math.floor((1000 * part) / total) / 10}%`
}

export function formatDuration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`
  if (ms < 120_000) return `${Number((ms / 1000).toFixed(1))} s`
  if (ms < 7_200_000) return `${Math.round(ms / 60_000)} min`
  return ms < 172_800_000 ? `${Math.round(ms / 3_600_000)} h` : `${Math.round(ms / 86_400_000)} days`
}

/** Formats `time` in UTC, to match the logs. */
export function formatDateTime(time: string | number): string {
  const timeMs = typeof time === 'string' ? Date.parse(time) : time
  return Number.isNaN(timeMs) ? String(time) : formatIsoTime(timeMs).slice(0, 19).replace('T', ' ')
}

export const formatTimeOfDay = (time: string | number): string => formatDateTime(time).slice(11)

/** Capitalizes `fragment` and appends a period. Shared messages are fragments, written to follow a colon. */
export const toSentence = (fragment: string): string =>
  fragment
    .replace(/^(?!hfroute)[a-z]+(?= |$)/, (firstWord) => firstWord.charAt(0).toUpperCase() + firstWord.slice(1))
    .replace(/(?<=[^.?])$/, '.')

export const formatRequirement = ({ kind, value }: Requirement): string =>
  kind === 'literal_family' ? `any ${value}` : value

export function parseRequirementKey(key: string): Requirement {
  const colonIndex = key.indexOf(':')
  return { kind: key.slice(0, colonIndex) as Requirement['kind'], value: key.slice(colonIndex + 1) }
}

/** Formats the time from `nowMs` to `time` coarsely, as in "5 min ago" or "in 3 days". */
export function formatRelativeTime(time: string, nowMs: number): string {
  const differenceMs = Date.parse(time) - nowMs
  if (differenceMs <= 0 && differenceMs > -1000) return 'just now'
  const duration = formatElapsed(Math.abs(differenceMs))
  return differenceMs > 0 ? `in ${duration}` : `${duration} ago`
}

/** Like `formatDuration`, but in whole seconds, so that a column of ages does not change width on every poll. */
export const formatElapsed = (ms: number): string => (ms < 1000 ? '0 s' : formatDuration(Math.round(ms / 1000) * 1000))

export const formatShortDate = (timeMs: number, timeZone = 'UTC'): string =>
  new Date(timeMs).toLocaleDateString('en', { month: 'short', day: 'numeric', timeZone })

/** Formats a limit or an axis value, without cents if it has none. */
export const formatRoundMoney = (usd: number): string => formatMoney(usd, Number.isInteger(usd) ? 0 : undefined)

export const formatWorkItem = ({ issue_number, pr_number }: RouteIdentity): string =>
  [issue_number && `#${issue_number}`, pr_number && `PR ${pr_number}`].filter(Boolean).join(' · ')

/** Rewrites each `kind:value` in `text` as `formatRequirement` does, and each failover cause as its label. */
export const formatPolicyValue = (text: string): string =>
  text
    .replace(/\b(?:capability|concrete_model):/g, '')
    .replace(/\bliteral_family:/g, 'any ')
    .replace(/\b(?:credit_exhausted|rate_limited)\b/g, (cause) => FAILOVER_LABELS[cause as FailoverCause])
