import type { ShadowResponse } from '../../factory/api/wire.ts'
import type { AgreementCounts } from '../../factory/enforcement/shadow-report.ts'
import { formatCount } from '../../protocol/format.ts'
import { Badge, DescriptionList, EmptyState, Notice, Panel, StatList } from '../components/basics.tsx'
import { QueryView } from '../components/query-view.tsx'
import { useObservable, useSession } from '../components/session.tsx'
import { Table } from '../components/table.tsx'
import { formatDateTime, formatPercent } from '../format.ts'
import { MECHANISM_LABELS } from '../labels.ts'

export function ShadowSection({ enabled }: { enabled: boolean }) {
  const { shadow } = useSession().queries
  const isLive = useObservable(shadow).status === 'live'
  return (
    <div className="stack">
      {!enabled && (
        <Notice tone="warn" title="Shadow recording is off.">
          Set <code>gateway_route_shadow_enabled</code> in <code>hfroute.json</code> to record new runs.
        </Notice>
      )}
      <QueryView query={shadow} resourceName="the shadow log">
        {(report) => (
          <Panel title="Policy against default routing" toolbar={isLive && <ChainBadge {...report.chain} />}>
            {report.total === 0 ? (
              <EmptyState>No agent run has been recorded.</EmptyState>
            ) : (
              <ShadowSummary report={report} />
            )}
          </Panel>
        )}
      </QueryView>
    </div>
  )
}

const ChainBadge = ({ verified, broken_at_seq }: ShadowResponse['chain']) =>
  verified ? (
    <Badge tone="good">chain verified</Badge>
  ) : (
    <Badge tone="bad">chain broken at record {broken_at_seq}</Badge>
  )

const ShadowSummary = ({ report }: { report: ShadowResponse }) => (
  <>
    <div className="pad stack">
      <StatList
        entries={{
          'They agree': formatPercent(report.agreed, report.total),
          Runs: formatCount(report.total),
        }}
      />
      <DescriptionList
        entries={{
          'Another provider': report.divergence.provider || null,
          'Another model': report.divergence.model || null,
          'Another provider and model': report.divergence['provider-and-model'] || null,
          'Refused by policy': report.divergence['not-selected'] || null,
          'Last run': report.last_recorded_at && formatDateTime(report.last_recorded_at),
        }}
      />
    </div>
    <div className="tallies">
      <AgreementTable title="Role" rows={report.by_role} getRowName={(row) => row.role} />
      <AgreementTable
        title="Default route by"
        rows={report.by_mechanism}
        getRowName={({ mechanism }) => MECHANISM_LABELS[mechanism] ?? mechanism}
      />
    </div>
  </>
)

const AgreementTable = <Row extends AgreementCounts>({
  title,
  rows,
  getRowName,
}: {
  title: string
  rows: Row[]
  getRowName(row: Row): string
}) => (
  <Table
    label={`Agreement by ${title}`}
    rows={rows}
    pageSize={12}
    getRowKey={getRowName}
    empty={null}
    columns={[
      { title, renderCell: getRowName },
      { title: 'Runs', kind: 'number', renderCell: ({ total }) => formatCount(total) },
      { title: 'Agree', kind: 'number', renderCell: ({ agreed, total }) => formatPercent(agreed, total) },
    ]}
  />
)
