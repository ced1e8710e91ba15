import type { FormEvent } from 'react'
import type { AuditResponse, HistoryEntry } from '../../factory/api/wire.ts'
import { formatPlural } from '../../protocol/format.ts'
import { AuditPager, Byline } from '../components/audit-pager.tsx'
import { Badge, Button, DescriptionList, EmptyState, Panel, type Tone } from '../components/basics.tsx'
import { PolicyDiff } from '../components/policy-diff.tsx'
import { QueryView } from '../components/query-view.tsx'
import { ReviewPanel, SavedNotice } from '../components/review.tsx'
import { SelectableItem, useEditBase, useObservable, useSession, useUrlState } from '../components/session.tsx'
import { Table } from '../components/table.tsx'
import { GateNotice } from '../components/write-bar.tsx'
import { formatDateTime } from '../format.ts'
import { type ChainStatus, getChainStatus } from '../state/chain-status.ts'
import { getLiveData } from '../state/polling-query.ts'
import { WorkspaceProblems } from './workspaces.tsx'

const MAX_NAMED_POLICIES = 3

const CHAIN_BADGES: Record<ChainStatus, [Tone, string]> = {
  unread: ['neutral', 'chain not read'],
  verified: ['good', 'chain verified'],
  broken: ['bad', 'chain broken'],
  'not-re-read': ['warn', 'chain not re-read'],
}

export function PolicyHistory() {
  const { queries, rollback } = useSession()
  const [state, editBase] = [useObservable(rollback), useEditBase(rollback)]
  const policies = useObservable(queries.policies)
  // A rollback is offered only while the chain is known to verify.
  const edit = editBase && state.edit
  return (
    <QueryView query={queries.audit} resourceName="the history">
      {(audit) => (
        <>
          {policies.last && <GateNotice gate={policies.last.data.write_gate} />}
          <WorkspaceProblems problems={audit.problems} />
          <SavedNotice editor={rollback} />
          <div className={edit ? 'halves' : 'split'}>
            <HistoryPanel audit={audit} />
            {edit?.intent.kind === 'rollback' ? (
              <ReviewPanel
                editor={rollback}
                edit={edit}
                title={`Roll back to revision ${edit.intent.target}`}
                action="Roll back"
              />
            ) : (
              <RecordDetail audit={audit} />
            )}
          </div>
        </>
      )}
    </QueryView>
  )
}

/**
 * Returns a function that opens a rollback to `target`; null unless the chain is verified and the current revision is
 * known.
 */
function useRollback(): ((target: number) => void) | null {
  const { rollback } = useSession()
  return useEditBase(rollback) && ((target) => rollback.open({ kind: 'rollback', target }))
}

function HistoryPanel({ audit }: { audit: AuditResponse }) {
  const { queries } = useSession()
  const { isHostScope } = useUrlState()
  const queryState = useObservable(queries.audit)
  const [tone, chainLabel] = CHAIN_BADGES[getChainStatus(queryState)]
  const currentRevision = getLiveData(queryState)?.revision
  const openRollback = useRollback()

  function handleSubmit(event: FormEvent<HTMLFormElement>) {
    event.preventDefault()
    openRollback?.(Number(new FormData(event.currentTarget).get('revision')))
  }

  const toolbar = (
    <>
      <Badge tone={tone}>{chainLabel}</Badge>
      <span className="muted">{formatPlural(audit.record_count, 'change')}</span>
      {openRollback && audit.revision > 0 && (
        <form className="end row" onSubmit={handleSubmit}>
          <input
            className="narrow"
            name="revision"
            type="number"
            aria-label="Revision to roll back to"
            placeholder="Revision"
            min={0}
            max={audit.revision}
            required
          />
          <button type="submit">Preview rollback</button>
        </form>
      )}
    </>
  )
  return (
    <Panel title={isHostScope ? 'History of the host policies' : 'History'} toolbar={toolbar}>
      <Table
        label="History"
        rows={audit.records.toReversed()}
        getRowKey={({ seq }) => seq}
        empty={
          audit.record_count === 0 && audit.verified
            ? 'No edit has been recorded.'
            : 'There is no readable record on this page.'
        }
        columns={[
          {
            title: 'Revision',
            kind: 'tight',
            renderCell: ({ seq, payload }) => (
              <>
                <SelectableItem id={String(seq)}>
                  {payload.outcome === 'committed' ? payload.new_revision : 'aborted'}
                </SelectableItem>{' '}
                {payload.outcome === 'committed' && payload.new_revision === currentRevision && (
                  <Badge tone="accent">current</Badge>
                )}
                {seq >= (audit.broken_at_seq ?? Number.POSITIVE_INFINITY) && <Badge tone="bad">unverified</Badge>}
              </>
            ),
          },
          {
            title: 'When',
            kind: 'tight',
            visibleFrom: 'medium',
            renderCell: ({ recorded_at }) => formatDateTime(recorded_at),
          },
          { title: 'Who', visibleFrom: 'medium', renderCell: ({ payload }) => payload.actor },
          {
            title: 'What',
            renderCell: (record) => (
              <>
                {describeRecord(record)}
                <Byline actor={record.payload.actor} time={record.recorded_at} />
              </>
            ),
          },
        ]}
      />
      <AuditPager olderCursor={audit.next_before} endCursor={audit.record_count} />
    </Panel>
  )
}

function describeRecord({ payload: { kind, diff, target_revision } }: HistoryEntry): string {
  const ids = [...diff.added, ...diff.changed, ...diff.removed]
  const policiesText =
    ids.length > MAX_NAMED_POLICIES ? formatPlural(ids.length, 'policy', 'policies') : ids.join(', ') || 'no change'
  return `${kind === 'rollback' ? `rollback to ${target_revision}` : kind}: ${policiesText}`
}

function RecordDetail({ audit }: { audit: AuditResponse }) {
  const { selection } = useUrlState()
  const openRollback = useRollback()
  const record = audit.records.find(({ seq }) => String(seq) === selection)
  if (!record)
    return (
      <Panel isSidebar title="Revision">
        <EmptyState>
          {selection ? 'That change is not on this page.' : 'Choose a revision to see what it changed.'}
        </EmptyState>
      </Panel>
    )
  const { payload } = record
  const isCommitted = payload.outcome === 'committed'
  const changedIds = new Set(payload.diff.changed)
  const isPriorRevisionMissing = record.changes.some(({ id, before }) => !before && changedIds.has(id))
  const isCurrent = payload.new_revision === audit.revision
  const target = isCurrent ? payload.prior_revision : payload.new_revision
  const toolbar = openRollback && isCommitted && (
    <Button className="end" onClick={() => openRollback(target)}>
      {isCurrent ? 'Undo this…' : 'Roll back to this…'}
    </Button>
  )
  return (
    <Panel isSidebar title={isCommitted ? `Revision ${payload.new_revision}` : 'Aborted edit'} toolbar={toolbar}>
      <div className="pad stack">
        {isPriorRevisionMissing && (
          <p className="muted">The revision before this one cannot be read, so a changed policy shows as added.</p>
        )}
        {isCommitted ? (
          <PolicyDiff changes={record.changes} />
        ) : (
          <p>This edit was interrupted and never took effect.</p>
        )}
        <h3>Audit record</h3>
        <DescriptionList
          entries={{
            Who: payload.actor,
            When: formatDateTime(record.recorded_at),
            'Made on': `revision ${payload.prior_revision}`,
            Recovered: payload.recovered && 'written after a crash',
            Mutation: <code>{payload.mutation_id}</code>,
            Hash: <code>{record.record_hash}</code>,
          }}
        />
      </div>
    </Panel>
  )
}
