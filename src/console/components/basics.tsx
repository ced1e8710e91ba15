import { type ComponentProps, Fragment, type ReactNode } from 'react'
import { formatMoney } from '../../protocol/format.ts'
import { normalizeName } from '../../protocol/text.ts'
import { toSentence } from '../format.ts'

export type Tone = 'neutral' | 'accent' | 'good' | 'warn' | 'bad'

export const Badge = ({ tone = 'neutral', children }: { tone?: Tone; children: ReactNode }) => (
  <span className={`badge ${tone}`}>{children}</span>
)

export const Button = (buttonProps: ComponentProps<'button'>) => <button type="button" {...buttonProps} />

export const Notice = ({ tone, title, children }: { tone: Tone; title: string; children?: ReactNode }) => (
  <div className={`notice ${tone}`} role={tone === 'bad' ? 'alert' : 'status'}>
    <strong>{title}</strong> {children}
  </div>
)

/** Renders `fragments` as sentences, with backtick-delimited text in `<code>`. */
export function MessageText({ fragments }: { fragments: Array<string | false | null | undefined> }) {
  const text = fragments.flatMap((fragment) => (fragment ? [toSentence(fragment)] : [])).join(' ')
  return text.split('`').map((segment, index) => (index % 2 === 0 ? segment : <code key={index}>{segment}</code>))
}

interface PanelProps {
  title: string
  toolbar?: ReactNode
  /** Keeps the panel visible beside a long list. */
  isSidebar?: boolean
  children: ReactNode
}

export const Panel = ({ title, toolbar, isSidebar, children }: PanelProps) => (
  <section className={isSidebar ? 'panel side' : 'panel'} aria-label={title} tabIndex={isSidebar ? 0 : undefined}>
    <header className="row">
      <h2>{title}</h2>
      {toolbar}
    </header>
    {children}
  </section>
)

export const EmptyState = ({ children }: { children: ReactNode }) => <p className="empty">{children}</p>

/** Renders `entries` as labelled values, omitting falsy values other than 0. */
export const DescriptionList = ({ entries }: { entries: Record<string, ReactNode> }) => (
  <dl className="facts">
    {Object.entries(entries)
      .filter(([, value]) => value || value === 0)
      .map(([label, value]) => (
        <Fragment key={label}>
          <dt>{label}</dt>
          <dd>{value}</dd>
        </Fragment>
      ))}
  </dl>
)

/** Renders `entries` as large figures. A pair has a second, smaller line. */
export const StatList = ({ entries }: { entries: Record<string, string | [value: string, note: ReactNode]> }) => (
  <dl className="figures">
    {Object.entries(entries).map(([label, entry]) => {
      const [value, note] = typeof entry === 'string' ? [entry] : entry
      return (
        <div key={label}>
          <dt>{label}</dt>
          <dd>
            {value}
            {note && <small className="note">{note}</small>}
          </dd>
        </div>
      )
    })}
  </dl>
)

interface SegmentedControlProps<Value> {
  label: string
  options: readonly Value[]
  value: Value
  getLabel(value: Value): string
  onValue(value: Value): void
}

export const SegmentedControl = <Value extends string | number>(props: SegmentedControlProps<Value>) => (
  <fieldset className="segments" aria-label={props.label}>
    {props.options.map((option) => (
      <Button key={option} aria-pressed={option === props.value} onClick={() => props.onValue(option)}>
        {props.getLabel(option)}
      </Button>
    ))}
  </fieldset>
)

export const SearchInput = ({ label, value, onText }: { label: string; value: string; onText(text: string): void }) => (
  <input
    className="end search"
    type="search"
    aria-label={label}
    aria-keyshortcuts="/"
    placeholder="Filter  /"
    value={value}
    onChange={({ target }) => onText(target.value)}
  />
)

/** Returns a predicate that accepts a text with every word of `filter` in it. */
export function createTextFilter(filter: string): (text: string) => boolean {
  const terms = normalizeName(filter).split(/\s+/).filter(Boolean)
  return (text) => terms.every((term) => text.toLowerCase().includes(term))
}

interface CostProps {
  totalUsd: number | null
  estimatedUsd: number | null
  formatAmount?(usd: number): string
}

/** Renders a total, marked with `≈` and a tooltip if part of it is estimated. */
export function Cost({ totalUsd, estimatedUsd, formatAmount = formatMoney }: CostProps) {
  if (totalUsd === null) return <span className="muted">unknown</span>
  if (!estimatedUsd) return formatAmount(totalUsd)
  return <abbr title={`${formatAmount(estimatedUsd)} of this is estimated`}>≈ {formatAmount(totalUsd)}</abbr>
}

/** Renders `text`, which a fixed table may cut, with a tooltip that has all of it. */
export const CellText = ({ text }: { text: string | null }) => <span title={text ?? undefined}>{text || '–'}</span>
