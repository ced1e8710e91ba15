import type { Tone } from './basics.tsx'

interface MeterProps {
  label: string
  tone: Tone
  /** Each share is a fraction of the full width. */
  share: number
  /** Drawn after `share`, in a lighter color. */
  reservedShare?: number
}

const toWidth = (share: number) => ({ width: `${100 * Math.max(0, Math.min(share, 1))}%` })

export const Meter = ({ label, tone, share, reservedShare = 0 }: MeterProps) => (
  <span className={`meter ${tone}`} role="img" aria-label={label}>
    <span style={toWidth(share)} />
    <span className="reserved" style={toWidth(Math.min(reservedShare, 1 - share))} />
  </span>
)
