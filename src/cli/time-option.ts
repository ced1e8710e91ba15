import { InvalidArgumentError } from 'commander'
import { formatIsoTime } from '../io/time.ts'
import { instantSchema } from '../protocol/spend.ts'

const UNIT_MS: Record<string, number> = { m: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000 }

/** Parses a date, a time with its offset or an age such as `7d`, and returns an ISO time. */
export function parseTimeOption(text: string): string {
  const [, count, unit = ''] = /^(\d{1,4})([mhdw])$/.exec(text.trim()) ?? []
  if (count) return formatIsoTime(Date.now() - Number(count) * (UNIT_MS[unit] ?? 0))
  const { data } = instantSchema.safeParse(text.trim())
  if (data) return data
  throw new InvalidArgumentError(
    'Give a date (2026-08-01), a time with its offset (2026-08-01T09:00:00Z) or an age (7d).',
  )
}
