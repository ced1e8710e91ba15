import type { PreviewResponse } from '../../factory/api/wire.ts'
import { formatList, formatRouteLimits } from '../../factory/policy/format.ts'
import { DECISION_MESSAGES } from '../../factory/policy/messages.ts'
import type { RouteChange } from '../../factory/policy/route-diff.ts'
import { groupRouteChanges } from '../../factory/policy/route-groups.ts'
import type { RouteSummary } from '../../factory/policy/route-summary.ts'
import { formatPlural } from '../../protocol/format.ts'
import { formatPolicyValue } from '../format.ts'
import { Badge, EmptyState, Notice } from './basics.tsx'
import { CELL_TONES, formatRouteName } from './route.tsx'
import { Table } from './table.tsx'

const MAX_REPOSITORY_GROUPS = 10

const isRefused = ({ state }: RouteSummary): boolean => state !== 'managed' && state !== 'unmanaged'

const RouteBadge = ({ route }: { route: RouteSummary }) => (
  <>
    <Badge tone={CELL_TONES[route.state]}>{formatRouteName(route)}</Badge>
    <small className="note">
      {isRefused(route) ? DECISION_MESSAGES[route.reason] : route.account_id}
      {formatRouteLimits(route)}
    </small>
  </>
)

/** Lists the routes that an edit changes. A host edit has one table for each group of repositories with equal changes. */
export function RouteChangesSection({ preview: { moves, exhaustive, repositories } }: { preview: PreviewResponse }) {
  const omittedRepos = repositories?.slice(MAX_REPOSITORY_GROUPS).flatMap(({ repos }) => repos) ?? []
  return (
    <>
      {!exhaustive && (
        <div className="pad">
          <Notice tone="warn" title="More may move than is listed.">
            There were too many principals and models to evaluate.
          </Notice>
        </div>
      )}
      {!repositories?.length && <RouteChangesTable changes={moves} />}
      {repositories?.slice(0, MAX_REPOSITORY_GROUPS).map((group) => (
        <RouteChangesTable key={group.repos[0]} changes={group.moves} repos={group.repos} />
      ))}
      {omittedRepos.length > 0 && <EmptyState>Routes also move in {formatList(omittedRepos)}.</EmptyState>}
    </>
  )
}

/** Lists `changes` in groups. Groups whose new route is refused sort first. */
function RouteChangesTable({ changes, repos }: { changes: RouteChange[]; repos?: string[] }) {
  const refusedCount = changes.filter(({ after }) => isRefused(after)).length
  return (
    <>
      <div className="section pad row">
        <h3>{formatPlural(changes.length, 'route moves', 'routes move')}</h3>
        {refusedCount > 0 && <Badge tone="warn">{formatPlural(refusedCount, 'route')} would be refused</Badge>}
        {repos && <span className="muted">in {formatList(repos)}</span>}
      </div>
      {changes.length > 0 && (
        <Table
          label="Routes that move"
          rows={groupRouteChanges(changes).sort(
            (left, right) => Number(isRefused(right.after)) - Number(isRefused(left.after)),
          )}
          pageSize={20}
          getRowKey={(group) => JSON.stringify(group)}
          empty={null}
          columns={[
            { title: 'Who', renderCell: ({ principals }) => principals },
            { title: 'Asking for', renderCell: ({ requirements }) => formatPolicyValue(requirements) },
            { title: 'Now', renderCell: ({ before }) => <RouteBadge route={before} /> },
            { title: 'After', renderCell: ({ after }) => <RouteBadge route={after} /> },
          ]}
        />
      )}
    </>
  )
}
