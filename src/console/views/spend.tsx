import { useState } from 'react'
import { formatCount, formatMoney, formatPlural } from '../../protocol/format.ts'
import { countPromptTokens } from '../../protocol/prices.ts'
import type { SpendResponse } from '../../protocol/spend.ts'
import { formatSpendCsv } from '../../protocol/spend-csv.ts'
import {
  Button,
  CellText,
  EmptyState,
  MessageText,
  Notice,
  Panel,
  SegmentedControl,
  StatList,
} from '../components/basics.tsx'
import { DailyChart } from '../components/chart.tsx'
import { GatewayQueryView } from '../components/query-view.tsx'
import { Link, useSession, useSlugFormatter, useUrlState } from '../components/session.tsx'
import { Table } from '../components/table.tsx'
import { formatCompactCount, formatPercent } from '../format.ts'
import { getSpendGrouping, SPEND_GROUPINGS } from '../state/queries.ts'
import { MAX_COLORED_SERIES } from '../state/spend-series.ts'
import { SPEND_RANGES, type SpendRange, type UrlState } from '../state/url-state.ts'

type Grouping = (typeof SPEND_GROUPINGS)[number]

const GROUPING_LABELS: Record<Grouping, string> = {
  repo: 'Repository',
  role: 'Role',
  model: 'Model',
  policy: 'Policy',
  account: 'Account',
  issue: 'Issue',
  pr: 'PR',
  spawn: 'Agent run',
}
const SPEND_FILTERS = ['role', 'account', 'issue', 'pr'] as const

const formatRange = (range: SpendRange) => (range === 'month' ? 'This month' : range === 1 ? 'Today' : `${range} days`)

export function SpendPage() {
  const { queries, navigate } = useSession()
  const urlState = useUrlState()
  const { filters, days } = urlState
  const grouping = getSpendGrouping(urlState)
  return (
    <>
      <div className="row">
        <SegmentedControl
          label="Group by"
          options={SPEND_GROUPINGS}
          value={grouping}
          getLabel={(name) => GROUPING_LABELS[name]}
          onValue={(selection) => navigate({ selection })}
        />
        {SPEND_FILTERS.filter((name) => filters[name]).map((name) => (
          <Button key={name} aria-pressed onClick={() => navigate({ filters: { ...filters, [name]: undefined } })}>
            {GROUPING_LABELS[name]} {filters[name]} ×
          </Button>
        ))}
        <span className="end">
          <SegmentedControl
            label="Range"
            options={SPEND_RANGES}
            value={days}
            getLabel={formatRange}
            onValue={(days) => navigate({ days })}
          />
        </span>
      </div>
      <GatewayQueryView query={queries.spend} resourceName="the spend">
        {(spend) => <SpendReport spend={spend} grouping={grouping} />}
      </GatewayQueryView>
    </>
  )
}

function ExportButton() {
  const { readFullSpend } = useSession()
  const [problem, setProblem] = useState<string | null>(null)
  async function downloadCsv() {
    const result = await readFullSpend()
    if (!result.ok) return setProblem(result.problem.detail)
    if (!result.data.available) return setProblem(result.data.detail)
    setProblem(null)
    const spend = result.data.data
    // The byte order mark makes Excel read the file as UTF-8.
    const text = `\ufeff${formatSpendCsv(spend).join('\r\n')}\r\n`
    const href = URL.createObjectURL(new Blob([text], { type: 'text/csv' }))
    const download = `spend-by-${spend.query.by}-${spend.query.since?.slice(0, 10)}-to-${spend.as_of.slice(0, 10)}.csv`
    Object.assign(document.createElement('a'), { href, download }).click()
    URL.revokeObjectURL(href)
  }
  return (
    <>
      <Button className="end" onClick={downloadCsv}>
        Export CSV
      </Button>
      {problem && (
        <Notice tone="bad" title="The export failed.">
          <MessageText fragments={[problem]} />
        </Notice>
      )}
    </>
  )
}

/** Returns the location that shows the spend of the group `key` alone, or null if `grouping` has no filter. */
function getGroupLocation({ filters }: UrlState, grouping: Grouping, key: string): Partial<UrlState> | null {
  const [repo, number] = key.split('#')
  if (grouping === 'repo') return { repo, selection: 'role' }
  if (grouping === 'issue' || grouping === 'pr')
    return { repo, filters: { ...filters, [grouping]: number }, selection: 'role' }
  return grouping === 'role' || grouping === 'account'
    ? { filters: { ...filters, [grouping]: key }, selection: 'model' }
    : null
}

function SpendReport({ spend, grouping }: { spend: SpendResponse; grouping: Grouping }) {
  const { total, groups, rest, unreadable_rows } = spend
  const urlState = useUrlState()
  const formatSlug = useSlugFormatter()
  const formatKey = (key: string | null = null) =>
    key === null ? '(none)' : ['repo', 'issue', 'pr'].includes(grouping) ? formatSlug(key) : key
  const sinceDate = spend.query.since?.slice(0, 10)
  const toolbar = (
    <>
      <span className="muted">
        From {sinceDate} 00:00 UTC, as <code>hfroute spend --since {sinceDate}</code>
      </span>
      {total.requests > 0 && <ExportButton />}
    </>
  )
  type Row = SpendResponse['groups'][number] & { rank: number }
  const createNumberColumn = (
    title: string,
    getValue: (row: Row) => number,
    formatValue: (value: number) => string,
    visibleFrom?: 'wide' | 'medium',
  ) => ({
    ...{ title, visibleFrom, width: 104, kind: 'number' as const, getSortKey: getValue },
    renderCell: (row: Row) => formatValue(getValue(row)),
  })
  function renderGroupName({ key, rank }: Row) {
    const location = key !== null && getGroupLocation(urlState, grouping, key)
    return (
      <>
        <svg className="swatch" width={10} height={10} aria-hidden="true">
          <rect className={`series-${Math.min(rank, MAX_COLORED_SERIES)}`} width={10} height={10} rx={2} />
        </svg>
        {location ? (
          <Link className="pick" to={location} title={formatKey(key)} data-item data-leaves>
            {formatKey(key)}
          </Link>
        ) : (
          <CellText text={formatKey(key)} />
        )}
      </>
    )
  }
  return (
    <>
      {unreadable_rows > 0 && (
        <Notice tone="warn" title={`${formatPlural(unreadable_rows, 'line')} of the ledger cannot be read.`}>
          No total here includes them.
        </Notice>
      )}
      <Panel title="Cost per day" toolbar={toolbar}>
        {total.requests === 0 ? (
          <EmptyState>The ledger has no request in this range.</EmptyState>
        ) : (
          <>
            <div className="pad">
              <StatList
                entries={{
                  Cost: formatMoney(total.total_cost_usd),
                  'Of which estimated': [
                    formatMoney(total.estimated_cost_usd),
                    total.unpriced > 0 && `${formatPlural(total.unpriced, 'request')} with no exact cost`,
                  ],
                  Requests: [formatCount(total.requests), total.refused > 0 && `${formatCount(total.refused)} refused`],
                  'Tokens in': formatCompactCount(countPromptTokens(total)),
                  'Tokens out': formatCompactCount(total.output_tokens),
                }}
              />
            </div>
            <DailyChart spend={spend} getSeriesName={(rank) => formatKey(groups[rank]?.key)} />
            <Table
              label={`Spend by ${GROUPING_LABELS[grouping]}`}
              rows={groups.map((group, rank) => ({ ...group, rank }))}
              pageSize={25}
              getRowKey={({ rank }) => rank}
              initialSorting={{ title: 'Cost', isDescending: true }}
              empty={null}
              columns={[
                {
                  title: GROUPING_LABELS[grouping],
                  getSortKey: ({ key }) => formatKey(key),
                  renderCell: renderGroupName,
                },
                createNumberColumn('Cost', (row) => row.total_cost_usd, formatMoney),
                createNumberColumn(
                  'Estimated',
                  (row) => row.estimated_cost_usd,
                  (usd) => (usd > 0 ? formatMoney(usd) : '–'),
                  'medium',
                ),
                createNumberColumn(
                  'Share',
                  (row) => row.total_cost_usd,
                  (usd) => formatPercent(usd, total.total_cost_usd),
                  'medium',
                ),
                createNumberColumn('Requests', (row) => row.requests, formatCount, 'medium'),
                createNumberColumn('Refused', (row) => row.refused, formatCount, 'wide'),
                createNumberColumn('Tokens in', countPromptTokens, formatCompactCount, 'wide'),
                createNumberColumn('Tokens out', (row) => row.output_tokens, formatCompactCount, 'wide'),
              ]}
            />
            {rest && (
              <footer className="muted">
                {formatCount(rest.group_count)} more cost {formatMoney(rest.total.total_cost_usd)} together. The CSV
                export has all of them.
              </footer>
            )}
          </>
        )}
      </Panel>
    </>
  )
}
