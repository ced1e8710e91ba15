import type { PoliciesResponse } from '../../factory/api/wire.ts'
import { formatPolicyFields } from '../../factory/policy/format.ts'
import { describeIssue } from '../../factory/policy/messages.ts'
import type { RoutingPolicy } from '../../factory/policy/schema.ts'
import { Button, DescriptionList, EmptyState, Notice, Panel } from '../components/basics.tsx'
import { PolicyDiff } from '../components/policy-diff.tsx'
import { QueryView } from '../components/query-view.tsx'
import { Link, useEditBase, useSession, useUrlState } from '../components/session.tsx'
import { formatPolicyValue } from '../format.ts'
import { getFieldLabel, replaceFieldNames } from '../labels.ts'
import { toDraft } from '../state/draft.ts'
import { areEqual } from '../state/merge.ts'

const findPolicy = (policies: readonly RoutingPolicy[] | undefined, policyId: string | null) =>
  policies?.find(({ id }) => id === policyId) ?? null

const PolicyFields = ({ policy }: { policy: RoutingPolicy }) => (
  <DescriptionList
    entries={Object.fromEntries(
      [...formatPolicyFields(policy)].map(([path, value]) => [getFieldLabel(path), formatPolicyValue(value)]),
    )}
  />
)

/** Shows the selected policy: the current one, or that of the URL's `revision` if it has changed since. */
export function PolicyDetail({ set }: { set: PoliciesResponse }) {
  const { queries } = useSession()
  const { selection, revision } = useUrlState()
  const current = findPolicy(set.policies, selection)
  if (revision === null || revision === set.revision) return <CurrentPolicy set={set} policy={current} />
  return (
    <QueryView query={queries.pastPolicies} resourceName={`revision ${revision}`}>
      {({ policies }) => {
        const past = findPolicy(policies, selection)
        if (!past || areEqual(past, current)) return <CurrentPolicy set={set} policy={current} />
        return (
          <Panel isSidebar title={`${past.id} at revision ${revision}`}>
            <div className="pad stack">
              <Notice tone="warn" title={`This policy has been ${current ? 'changed' : 'removed'} since.`}>
                {current && <Link to={{ revision: null }}>Show it at revision {set.revision}</Link>}
              </Notice>
              <PolicyFields policy={past} />
              <h3>Changes since</h3>
              <PolicyDiff changes={[{ id: past.id, before: past, after: current }]} />
            </div>
          </Panel>
        )
      }}
    </QueryView>
  )
}

function CurrentPolicy({ set, policy }: { set: PoliciesResponse; policy: RoutingPolicy | null }) {
  const { editor } = useSession()
  const { selection } = useUrlState()
  const isDisconnected = useEditBase(editor) === null
  if (!policy)
    return (
      <Panel isSidebar title="Policy">
        <EmptyState>
          {!selection && 'Choose a policy to read or edit it.'}
          {selection &&
            (findPolicy(set.host?.policies, selection) ? (
              <>
                <Link to={{ isHostScope: true, selection }}>{selection}</Link> is a host policy.
              </>
            ) : (
              `Revision ${set.revision} has no policy ${selection}.`
            ))}
        </EmptyState>
      </Panel>
    )
  const isEditable = set.editable_policy_ids.includes(policy.id)
  const base = toDraft(policy)
  const openEditForm = (enabled: boolean) => editor.open({ kind: 'update', base, draft: { ...base, enabled } })
  const toggleEnabled = () => (policy.enabled ? editor.open({ kind: 'disable', id: policy.id }) : openEditForm(true))
  const issues = set.issues.filter(({ policy_id }) => policy_id === policy.id).map(describeIssue)
  const toolbar = isEditable && (
    <>
      <Button
        className="end"
        aria-keyshortcuts="e"
        disabled={isDisconnected}
        onClick={() => openEditForm(policy.enabled)}
      >
        Edit
      </Button>
      <Button disabled={isDisconnected} onClick={toggleEnabled}>
        {policy.enabled ? 'Disable…' : 'Enable…'}
      </Button>
    </>
  )
  return (
    <Panel isSidebar title={policy.id} toolbar={toolbar}>
      <div className="pad stack">
        {!isEditable && (
          <Notice tone="neutral" title="Inherited, so read-only here.">
            It reaches beyond this one repository. To change it, edit <code>policies.json</code> and run{' '}
            <code>hfroute policy repair --adopt</code>.
          </Notice>
        )}
        {[...new Set(issues)].map((issue) => (
          <Notice key={issue} tone="bad" title="Invalid.">
            {replaceFieldNames(issue)}
          </Notice>
        ))}
        <PolicyFields policy={policy} />
      </div>
    </Panel>
  )
}
