import type { EnforcementAuditResponse } from '../../factory/api/wire.ts'
import { formatList } from '../../factory/policy/format.ts'
import type { Budget } from '../../protocol/budget.ts'
import { describeBudgetLimits, describeBudgetMatch } from '../../protocol/budget-format.ts'
import type { AuditEntry, AuditView } from '../../protocol/operator.ts'
import { AuditPager, Byline } from '../components/audit-pager.tsx'
import { Badge, Notice, Panel, SegmentedControl } from '../components/basics.tsx'
import { GatewayQueryView, QueryView } from '../components/query-view.tsx'
import { Link, useObservable, useSession, useSlugFormatter, useUrlState } from '../components/session.tsx'
import { Table } from '../components/table.tsx'
import { formatDateTime } from '../format.ts'
import { BUDGET_FIELD_LABELS } from '../labels.ts'
import { type BudgetDraft, toBudgetDraft } from '../state/budget-draft.ts'
import { AUDIT_LOGS, type AuditLog, getWorkspaceName } from '../state/url-state.ts'
import { PolicyHistory } from './policy-history.tsx'
import { WorkspacesSummary } from './workspaces.tsx'

const LOG_LABELS: Record<AuditLog, string> = {
  policies: 'Policies',
  gateway: 'Budgets, accounts, stops',
  enforcement: 'Enforcement',
}

export function AuditPage() {
  const { queries, navigate } = useSession()
  const urlState = useUrlState()
  const { log } = urlState
  return (
    <>
      <SegmentedControl
        label="Log"
        options={AUDIT_LOGS}
        value={log}
        getLabel={(name) => LOG_LABELS[name]}
        onValue={(log) => navigate({ log })}
      />
      {log === 'policies' && (getWorkspaceName(urlState) === null ? <WorkspacesSummary /> : <PolicyHistory />)}
      {log === 'gateway' && (
        <GatewayQueryView query={queries.gatewayAudit} resourceName="its audit log">
          {(view) => <GatewayLog view={view} />}
        </GatewayQueryView>
      )}
      {log === 'enforcement' && (
        <QueryView query={queries.enforcementAudit} resourceName="the enforcement log">
          {(page) => <EnforcementLog page={page} />}
        </QueryView>
      )}
    </>
  )
}

const Change = ({ before, after }: { before: string; after: string }) => (
  <>
    {before && <del>{before}</del>} {after && <ins>{after}</ins>}
  </>
)

function BudgetChange({ before, after }: { before: Budget | null; after: Budget | null }) {
  const describeBudget = (budget: Budget | null) =>
    budget ? `${describeBudgetLimits(budget)}, for ${describeBudgetMatch(budget)}` : ''
  if (!before || !after) return <Change before={describeBudget(before)} after={describeBudget(after)} />
  const [oldFields, newFields] = [toBudgetDraft(before), toBudgetDraft(after)]
  const formatValue = (value: BudgetDraft[keyof BudgetDraft]) => [value].flat().join(', ')
  return (Object.keys(newFields) as Array<keyof BudgetDraft>)
    .filter((field) => formatValue(oldFields[field]) !== formatValue(newFields[field]))
    .map((field) => (
      <div key={field}>
        {BUDGET_FIELD_LABELS[field]}{' '}
        <Change before={formatValue(oldFields[field])} after={formatValue(newFields[field])} />
      </div>
    ))
}

function renderSubject({ kind, id, before, after }: AuditEntry) {
  if (kind === 'abort')
    return (
      <>
        Stopped agent{' '}
        <Link to={{ view: 'agents', repo: null, selection: id }} title={id}>
          …{id.slice(-8)}
        </Link>
      </>
    )
  if (kind === 'account-state')
    return (
      <>
        Set account <Link to={{ view: 'accounts', selection: id }}>{id}</Link>
      </>
    )
  if (!after) return `Removed budget ${id}`
  return (
    <>
      {before ? 'Changed' : 'Created'} budget <Link to={{ view: 'budgets', selection: id }}>{id}</Link>
    </>
  )
}

function EntryChange({ entry: { kind, before, after } }: { entry: AuditEntry }) {
  const formatSlug = useSlugFormatter()
  if (kind === 'abort') {
    const { principal_id, repo_slug } = after as { principal_id: string | null; repo_slug: string | null }
    return principal_id && `${principal_id} in ${formatSlug(repo_slug ?? '')}`
  }
  if (kind === 'budget') return <BudgetChange before={before as Budget | null} after={after as Budget | null} />
  return <Change before={String(before ?? 'enabled')} after={String(after)} />
}

const GatewayLog = ({ view }: { view: AuditView }) => (
  <Panel title="Changes on the gateway" toolbar={<span className="muted">For all repositories.</span>}>
    <Table
      label="Changes on the gateway"
      rows={view.entries}
      getRowKey={({ revision }) => revision}
      empty="No budget or account has been changed, and no agent stopped."
      columns={[
        { title: 'When', kind: 'tight', visibleFrom: 'medium', renderCell: ({ at }) => formatDateTime(at) },
        { title: 'Who', visibleFrom: 'medium', renderCell: ({ actor }) => actor },
        {
          title: 'What',
          renderCell: (entry) => (
            <>
              {renderSubject(entry)}
              <Byline actor={entry.actor} time={entry.at} />
            </>
          ),
        },
        { title: 'Change', renderCell: (entry) => <EntryChange entry={entry} /> },
        { title: 'Revision', kind: 'number', visibleFrom: 'medium', renderCell: ({ revision }) => revision },
      ]}
    />
    <AuditPager olderCursor={view.next_before} endCursor={view.revision + 1} />
  </Panel>
)

type EnforcementEntry = EnforcementAuditResponse['records'][number]

function describeEnforcementChange({ change }: EnforcementEntry): string {
  if (change.action === 'arm') return `Armed the canary for ${change.repo}`
  if (change.action === 'disarm') return 'Disarmed the canary'
  if (change.action === 'disable-all') return 'Turned all enforcement off'
  return `${change.action === 'enable' ? 'Enforced' : 'Stopped enforcing'} ${formatList(change.repos)}`
}

const describeSwitches = ({
  gateway_enforced_repos: repos,
  gateway_enforcement_canary_repo: canary,
}: EnforcementEntry['after']) =>
  [formatList(repos), canary && `canary ${canary}`].filter(Boolean).join('; ') || 'nothing'

function EnforcementLog({ page }: { page: EnforcementAuditResponse }) {
  const isLive = useObservable(useSession().queries.enforcementAudit).status === 'live'
  const toolbar =
    isLive && (page.verified ? <Badge tone="good">chain verified</Badge> : <Badge tone="bad">chain broken</Badge>)
  return (
    <>
      {!page.matches_settings && (
        <Notice tone="warn" title="hfroute.json differs from the last recorded change.">
          Enforcement was last changed by editing the file, which leaves no record.
        </Notice>
      )}
      <Panel title="Enforcement changes" toolbar={toolbar}>
        <Table
          label="Enforcement changes"
          rows={page.records.toReversed()}
          getRowKey={({ seq }) => seq}
          empty="Enforcement has not been changed."
          columns={[
            {
              title: 'When',
              kind: 'tight',
              visibleFrom: 'medium',
              renderCell: ({ recorded_at }) => formatDateTime(recorded_at),
            },
            {
              title: 'Who',
              visibleFrom: 'medium',
              renderCell: ({ actor, source }) => `${actor} (${source === 'cli' ? 'command line' : 'console or API'})`,
            },
            {
              title: 'What',
              renderCell: (entry) => (
                <>
                  {describeEnforcementChange(entry)} {entry.outcome === 'failed' && <Badge tone="bad">failed</Badge>}
                  {entry.follows_unaudited_change && <Badge tone="warn">after an unrecorded change</Badge>}
                  <Byline actor={entry.actor} time={entry.recorded_at} />
                </>
              ),
            },
            {
              title: 'Enforced',
              renderCell: ({ before, after }) => (
                <Change before={describeSwitches(before)} after={describeSwitches(after)} />
              ),
            },
          ]}
        />
        <AuditPager olderCursor={page.next_before} endCursor={page.record_count} />
      </Panel>
    </>
  )
}
