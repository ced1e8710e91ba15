import { useMemo, useState } from 'react'
import type { PoliciesResponse } from '../../factory/api/wire.ts'
import { formatList, summarizeAction, summarizeMatch } from '../../factory/policy/format.ts'
import type { RoutingPolicy } from '../../factory/policy/schema.ts'
import { formatPlural } from '../../protocol/format.ts'
import { Badge, Button, createTextFilter, Notice, Panel, SearchInput, type Tone } from '../components/basics.tsx'
import { QueryView } from '../components/query-view.tsx'
import { ReviewPanel, SavedNotice } from '../components/review.tsx'
import { CorruptNotice } from '../components/route.tsx'
import { Link, SelectableItem, useEditBase, useObservable, useSession, useUrlState } from '../components/session.tsx'
import { Table } from '../components/table.tsx'
import { GateNotice } from '../components/write-bar.tsx'
import { formatPolicyValue } from '../format.ts'
import { createEmptyDraft } from '../state/draft.ts'
import { getTargetPolicyId } from '../state/edit.ts'
import { getWorkspaceName } from '../state/url-state.ts'
import { PolicyDetail } from './policy-detail.tsx'
import { PolicyForm } from './policy-form.tsx'
import { formatWorkspaceName, getWorkspaceLocation, WorkspaceProblems, WorkspacesSummary } from './workspaces.tsx'

const BADGE_TONES: Record<string, Tone> = { invalid: 'bad', disabled: 'warn', guardrail: 'accent' }

export function PoliciesPage() {
  const { queries, editor } = useSession()
  const hasWorkspace = getWorkspaceName(useUrlState()) !== null
  return (
    <>
      <UnsavedDraftNotices />
      {hasWorkspace ? (
        <QueryView query={queries.policies} resourceName="the policies">
          {(set) => (
            <>
              <GateNotice gate={set.write_gate} />
              <SavedNotice editor={editor} />
              {set.host?.state === 'corrupt' && <CorruptNotice isHost problem="the host policies are damaged" />}
              {set.state === 'corrupt' ? (
                <CorruptNotice problem={set.problem} isHost={set.scope === 'host'} />
              ) : (
                <>
                  <WorkspaceProblems problems={set.problems} />
                  <PolicyWorkspace set={set} />
                </>
              )}
            </>
          )}
        </QueryView>
      ) : (
        <WorkspacesSummary />
      )}
    </>
  )
}

/** Lists the drafts that the page does not show. */
function UnsavedDraftNotices() {
  const { editor, navigate, queries } = useSession()
  const { edits, edit: displayedEdit } = useObservable(editor)
  if (useObservable(queries.policies).status === 'loading') return null
  return edits
    .filter((edit) => edit !== displayedEdit)
    .map((edit) => {
      const policyId = getTargetPolicyId(edit.intent)
      function resumeDraft() {
        navigate(getWorkspaceLocation(edit.repo))
        editor.resume(edit)
      }
      return (
        <Notice
          key={edit.serial}
          tone="neutral"
          title={`Unsaved draft of ${policyId ?? 'a new policy'} in ${formatWorkspaceName(edit.repo)}.`}
        >
          <Button className="small" onClick={resumeDraft}>
            Resume
          </Button>{' '}
          <Button className="small" onClick={() => editor.discard(edit)}>
            Discard
          </Button>
        </Notice>
      )
    })
}

function PolicyWorkspace({ set }: { set: PoliciesResponse }) {
  const { editor } = useSession()
  const { edit } = useObservable(editor)
  const [filter, setFilter] = useState('')
  const list = <PolicyList set={set} filter={filter} onFilter={setFilter} />
  if (!edit)
    return (
      <div className="split">
        {list}
        <PolicyDetail set={set} />
      </div>
    )
  const { intent } = edit
  return (
    <div className="halves">
      {'draft' in intent ? <PolicyForm edit={edit} intent={intent} accounts={set.accounts} /> : list}
      <ReviewPanel
        editor={editor}
        edit={edit}
        title={intent.kind === 'disable' ? `Disable ${intent.id}` : 'Preview'}
        action="Save"
      />
    </div>
  )
}

function buildPolicyRows({ policies, host, scope, editable_policy_ids, issues }: PoliciesResponse) {
  const editableIds = new Set(editable_policy_ids)
  const invalidIds = new Set(issues.map((issue) => issue.policy_id))
  const buildRow = (policy: RoutingPolicy, isHost: boolean) => {
    const { id, match } = policy
    const showsRepos = (isHost || scope === 'host') && match.repo_ids.length > 0
    const matchSummary =
      formatPolicyValue(summarizeMatch(policy)) + (showsRepos ? ` in ${formatList(match.repo_ids)}` : '')
    const actionSummary = formatPolicyValue(summarizeAction(policy))
    const badges = Object.entries({
      host: isHost,
      guardrail: policy.guardrail,
      disabled: !policy.enabled,
      inherited: !isHost && !editableIds.has(id),
      invalid: !isHost && invalidIds.has(id),
    }).flatMap(([badge, isSet]) => (isSet ? badge : []))
    return {
      policy,
      isHost,
      matchSummary,
      actionSummary,
      badges,
      text: [id, matchSummary, actionSummary, ...badges].join(' '),
    }
  }
  return [
    ...policies.map((policy) => buildRow(policy, false)),
    ...(host?.policies ?? []).map((policy) => buildRow(policy, true)),
  ]
}

function PolicyList({
  set,
  filter,
  onFilter,
}: {
  set: PoliciesResponse
  filter: string
  onFilter(text: string): void
}) {
  const { editor } = useSession()
  const [editBase, { edit }] = [useEditBase(editor), useObservable(editor)]
  const rows = useMemo(() => buildPolicyRows(set), [set])
  const matchesFilter = createTextFilter(filter)
  const openCreateForm = () => editor.open({ kind: 'create', draft: createEmptyDraft(), base: createEmptyDraft() })
  const isHostScope = set.scope === 'host'
  const toolbar = (
    <>
      <span className="muted">
        {formatPlural(set.policies.length, 'policy', 'policies')} at revision {set.revision}
      </span>
      <SearchInput label="Filter policies" value={filter} onText={onFilter} />
      <Button className="primary" aria-keyshortcuts="n" disabled={!editBase || edit !== null} onClick={openCreateForm}>
        New policy
      </Button>
    </>
  )
  return (
    <Panel title={formatWorkspaceName(set.repo)} toolbar={toolbar}>
      <Table
        label="Policies"
        rows={rows.filter(({ text }) => matchesFilter(text))}
        getRowKey={({ policy, isHost }) => (isHost ? `host ${policy.id}` : policy.id)}
        revealKey={useUrlState().selection}
        empty={
          rows.length > 0
            ? 'No policy matches the filter.'
            : `No policy has been written${isHostScope ? ' for the host' : ', so every agent takes its default route'}.`
        }
        columns={[
          {
            title: 'Policy',
            kind: 'tight',
            renderCell: ({ policy: { id }, isHost, badges }) => (
              <>
                {isHost ? (
                  <Link className="pick" to={{ isHostScope: true, selection: id }} data-item data-leaves>
                    {id}
                  </Link>
                ) : (
                  <SelectableItem id={id}>{id}</SelectableItem>
                )}
                <span className="badges">
                  {badges.map((badge) => (
                    <Badge key={badge} tone={BADGE_TONES[badge]}>
                      {badge}
                    </Badge>
                  ))}
                </span>
              </>
            ),
          },
          { title: 'When', renderCell: ({ matchSummary }) => matchSummary },
          { title: 'Then', visibleFrom: 'medium', renderCell: ({ actionSummary }) => actionSummary },
          { title: 'Priority', kind: 'number', visibleFrom: 'medium', renderCell: ({ policy }) => policy.priority },
        ]}
      />
      <footer className="muted">
        {isHostScope ? (
          'Host policies can match any repository. In a tie, the repository’s own policy wins.'
        ) : (
          <>
            <Link to={{ isHostScope: true }}>Host policies</Link> apply to many repositories at once.
          </>
        )}
      </footer>
    </Panel>
  )
}
