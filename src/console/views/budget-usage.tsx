import type { Budget, BudgetUsage, BudgetView } from '../../protocol/budget.ts'
import { formatMoney } from '../../protocol/format.ts'
import { Badge, type Tone } from '../components/basics.tsx'
import { Meter } from '../components/meter.tsx'
import { useSlugFormatter } from '../components/session.tsx'
import { formatRoundMoney } from '../format.ts'
import { type BudgetStatus, getBudgetStatus, hasRepositoryKeys, projectUsage } from '../state/budget-usage.ts'

const STATUS_LABELS: Record<BudgetStatus, [Tone, string]> = {
  paused: ['warn', 'paused'],
  exhausted: ['bad', 'exhausted'],
  'projected-over': ['warn', 'projected over'],
  counting: ['neutral', 'still counting'],
  'within-limit': ['good', 'within limit'],
  'rates-only': ['neutral', 'rate limit'],
}

interface UsageProps {
  budget: BudgetView
  usage: BudgetUsage | undefined
  nowMs: number
}

export function BudgetStatusBadge({ budget, usage, nowMs }: UsageProps) {
  const status = getBudgetStatus(budget, usage, nowMs)
  const [tone, label] = STATUS_LABELS[status]
  return <Badge tone={tone}>{status === 'exhausted' && budget.action === 'warn' ? 'over limit' : label}</Badge>
}

/** Returns a function that formats the `per` key of `budget`. */
export function useKeyFormatter(budget: Budget): (key: string) => string {
  const formatSlug = useSlugFormatter()
  return hasRepositoryKeys(budget) ? formatSlug : String
}

/** Shows one key's spend and reservations against the limit of `budget`, with its projection. */
export function UsageBar({ budget, usage, nowMs }: UsageProps) {
  const { limit_usd: limitUsd } = budget
  const { spent_usd: spentUsd = 0, reserved_usd: reservedUsd = 0 } = usage ?? {}
  const [tone] = STATUS_LABELS[getBudgetStatus(budget, usage, nowMs)]
  const projectedUsd = projectUsage(budget, usage, nowMs)
  const text = `${formatMoney(spentUsd)}${limitUsd ? ` of ${formatRoundMoney(limitUsd)}` : ' spent'}`
  return (
    <span className="usage">
      <span>{text}</span>
      <small className="muted">{!!projectedUsd && `${formatMoney(projectedUsd)} projected`}</small>
      {limitUsd !== null && (
        <Meter
          label={`${text}, ${formatMoney(reservedUsd)} reserved`}
          tone={tone === 'good' || tone === 'neutral' ? 'accent' : tone}
          share={limitUsd === 0 ? 1 : spentUsd / limitUsd}
          reservedShare={limitUsd === 0 ? 0 : reservedUsd / limitUsd}
        />
      )}
    </span>
  )
}
