import { getRoleForPrincipal, ROLES } from '../../protocol/worker.ts'
import { formatList, formatRequirement, formatRoute } from './format.ts'
import type { RouteChange } from './route-diff.ts'

/** Route changes that have the same `before` and `after`, with the other columns formatted for display. */
export interface RouteChangeGroup extends Pick<RouteChange, 'before' | 'after'> {
  principals: string
  requirements: string
}

type Row = RouteChangeGroup & { invocationModes: string }

/** Merges `changes` into as few rows as possible: by invocation mode, then principal, then requirement. */
export function groupRouteChanges(changes: readonly RouteChange[]): RouteChangeGroup[] {
  const rows = changes.map(({ principal, request_face, requirement, before, after }) => ({
    principals: principal,
    invocationModes: request_face,
    requirements: formatRequirement(requirement),
    before,
    after,
  }))
  const rowsByMode = mergeRows(rows, 'invocationModes', (modes) => (modes.length > 1 ? '' : ` (${modes.join()})`))
  return mergeRows(mergeRows(rowsByMode, 'principals', formatPrincipals), 'requirements', formatList).map(
    ({ invocationModes, ...group }) => ({ ...group, principals: group.principals + invocationModes }),
  )
}

function formatPrincipals(principals: string[]): string {
  const missingRoles = ROLES.filter((role) => !principals.includes(role))
  if (missingRoles.length > 2) return formatList(principals)
  return formatList([
    ...principals.filter((name) => !getRoleForPrincipal(name)),
    missingRoles.length === 0 ? 'every role' : `every role but ${missingRoles.join(' and ')}`,
  ])
}

/** Merges the `rows` that differ only in `column`, combining its values with `joinValues`. */
function mergeRows(
  rows: Row[],
  column: Exclude<keyof Row, 'before' | 'after'>,
  joinValues: (values: string[]) => string,
): Row[] {
  const groups = Map.groupBy(rows, (row) =>
    JSON.stringify({ ...row, [column]: '', before: formatRoute(row.before), after: formatRoute(row.after) }),
  )
  return [...groups.values()].map((group) => ({
    ...(group[0] as Row),
    [column]: joinValues(group.map((row) => row[column])),
  }))
}
