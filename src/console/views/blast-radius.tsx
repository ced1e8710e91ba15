import { useMemo, useState } from 'react'
import type { BlastRadiusResponse } from '../../factory/api/wire.ts'
import type { BlastRadiusRow, Destination } from '../../factory/enforcement/blast-radius.ts'
import { DECISION_MESSAGES } from '../../factory/policy/messages.ts'
import { formatCount, formatPlural } from '../../protocol/format.ts'
import { Badge, Button, DescriptionList, Notice, Panel } from '../components/basics.tsx'
import { QueryView } from '../components/query-view.tsx'
import { CorruptNotice } from '../components/route.tsx'
import { PolicyLink, useSession } from '../components/session.tsx'
import { Table } from '../components/table.tsx'
import { formatRequirement } from '../format.ts'

const EFFECT_LABELS = { refuse: 'refused', move: 'moved', pin: 'pinned' } as const
type Effect = keyof typeof EFFECT_LABELS

const EFFECT_DESCRIPTIONS: Record<Effect, string> = {
  refuse: 'These agents do not start.',
  move: 'These agents run on another model or account.',
  pin: 'These keep their model, but it becomes the only one: for subagents too, whatever the CLI’s own settings say.',
}

export const BlastRadiusSection = () => (
  <div className="stack">
    <QueryView query={useSession().queries.blastRadius} resourceName="the effect of enforcement">
      {(blastRadius) =>
        blastRadius.snapshot_state === 'corrupt' ? <CorruptNotice /> : <BlastRadiusPanel radius={blastRadius} />
      }
    </QueryView>
  </div>
)

function BlastRadiusPanel({ radius: blastRadius }: { radius: BlastRadiusResponse }) {
  const [selectedEffect, setSelectedEffect] = useState<Effect | null>(null)
  const effects = Object.keys(EFFECT_LABELS) as Effect[]
  const effect = selectedEffect ?? effects.find((item) => blastRadius.counts[item] > 0) ?? 'move'
  const groups = useMemo(
    () => mergeBlastRows(blastRadius.rows.filter((row) => row.effect === effect)),
    [blastRadius, effect],
  )
  const reasons = Object.entries(DECISION_MESSAGES).filter(([reason]) =>
    groups.some(({ row }) => row.effect === 'refuse' && row.reason === reason),
  )
  const toolbar = (
    <>
      <span className="muted">at revision {blastRadius.revision}</span>
      <span className="end row">
        {effects.map((item) => (
          <Button key={item} aria-pressed={item === effect} onClick={() => setSelectedEffect(item)}>
            {formatCount(blastRadius.counts[item])} {EFFECT_LABELS[item]}
          </Button>
        ))}
      </span>
    </>
  )
  return (
    <Panel title="What enforcement changes" toolbar={toolbar}>
      <div className="pad stack">
        {!blastRadius.reaches_gateway && (
          <Notice tone="neutral" title="The settings send no agent of this repository through the gateway.">
            Policy chooses a route only for those started with <code>--provider gateway</code>.
          </Notice>
        )}
        <p className="muted">
          {EFFECT_DESCRIPTIONS[effect]}
          {!blastRadius.exhaustive &&
            ' With this many policies, each principal is tried only with the models that its own policies name.'}
          {blastRadius.omitted_principals > 0 &&
            ` The list is full, and leaves out ${formatPlural(blastRadius.omitted_principals, 'principal')}.`}
        </p>
      </div>
      <Table
        key={effect}
        label="What enforcement changes"
        rows={groups}
        pageSize={20}
        getRowKey={({ key }) => key}
        empty={`No kind of agent is ${EFFECT_LABELS[effect]}.`}
        columns={[
          { title: 'Who', renderCell: ({ principals }) => principals },
          { title: 'Asking for', renderCell: ({ requestedModels }) => requestedModels },
          { title: 'Not enforced', renderCell: ({ row }) => <DestinationLabel {...row.before} /> },
          {
            title: 'Enforced',
            renderCell: ({ row }) =>
              row.effect === 'refuse' ? (
                <Badge tone={row.outcome === 'held' ? 'warn' : 'bad'}>{row.reason}</Badge>
              ) : (
                <DestinationLabel {...row.after} />
              ),
          },
          {
            title: 'Policy',
            kind: 'tight',
            renderCell: ({ row }) => row.policy_id && <PolicyLink id={row.policy_id} />,
          },
        ]}
      />
      {reasons.length > 0 && (
        <footer>
          <DescriptionList entries={Object.fromEntries(reasons)} />
        </footer>
      )}
    </Panel>
  )
}

const DestinationLabel = ({ model, account_id }: Destination) => (
  <>
    <div className="tight">{model}</div>
    <small className="muted tight">{account_id}</small>
  </>
)

const formatRequestedModel = (row: BlastRadiusRow) => row.asks || `no model (${formatRequirement(row.requirement)})`

const groupRows = <Row,>(rows: Row[], getGroupKey: (row: Row) => unknown) =>
  [...Map.groupBy(rows, (row) => JSON.stringify(getGroupKey(row)))].map(([key, all]) => ({
    key,
    row: all[0] as Row,
    all,
  }))

const getOutcomeKey = (row: BlastRadiusRow) => [
  row.before,
  row.effect === 'refuse' ? row.reason : row.after,
  row.policy_id,
]

/**
 * Merges `rows` twice: first the principals with the same outcome for a requested model, then the models with the same
 * principals and outcome.
 */
function mergeBlastRows(rows: BlastRadiusRow[]) {
  const modelGroups = groupRows(rows, (row) => [getOutcomeKey(row), formatRequestedModel(row)]).map(({ row, all }) => ({
    row,
    principals: groupRows(all, ({ principal }) => principal)
      .map(({ row, all }) => formatSpawnName(row, all.length))
      .join(', '),
  }))
  return groupRows(modelGroups, ({ row, principals }) => [getOutcomeKey(row), principals]).map(
    ({ key, row: { row, principals }, all }) => ({
      key,
      row,
      principals,
      requestedModels: all.map((item) => formatRequestedModel(item.row)).join(', '),
    }),
  )
}

function formatSpawnName(
  { principal, face: invocationMode, only_with_provider_flag }: BlastRadiusRow,
  modeCount: number,
): string {
  const notes = [
    modeCount === 1 && invocationMode !== 'director' && invocationMode,
    only_with_provider_flag && 'if sent to the gateway',
  ]
  return notes.some(Boolean) ? `${principal} (${notes.filter(Boolean).join(', ')})` : principal
}
