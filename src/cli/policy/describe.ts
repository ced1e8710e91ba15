import type { EditEffect } from '../../factory/operations/edit-effect.ts'
import { diffPolicyFields, formatList, formatRoute } from '../../factory/policy/format.ts'
import type { RouteChange } from '../../factory/policy/route-diff.ts'
import { groupRouteChanges } from '../../factory/policy/route-groups.ts'
import type { PolicyChange } from '../../factory/workspace/diff.ts'
import { formatTable } from '../output.ts'

const MAX_DETAILED_CHANGES = 50
const MAX_ROUTE_LINES = 40
const MAX_REPOSITORY_GROUPS = 20

/** Formats `changes` as a diff: each policy id, then its removed (`-`) and added (`+`) field values. */
export function describeChanges(changes: readonly PolicyChange[]): string[] {
  const lines = changes.slice(0, MAX_DETAILED_CHANGES).flatMap(({ id, before, after }) => {
    if (!after) return [`remove ${id}`]
    const fieldLines = diffPolicyFields(before, after).flatMap(({ path, oldValue, newValue }) => [
      ...(oldValue ? [`  - ${path}: ${oldValue}`] : []),
      ...(newValue ? [`  + ${path}: ${newValue}`] : []),
    ])
    return [`${before ? 'change' : 'add'} ${id}`, ...fieldLines]
  })
  const omittedCount = changes.length - MAX_DETAILED_CHANGES
  return omittedCount > 0 ? [...lines, `… and ${omittedCount} more; --json lists every one.`] : lines
}

/** Formats the routes that an edit changes. A host edit has a table for each group of repositories. */
export function describeEditRoutes({ moves, exhaustive, repositories }: EditEffect): string[] {
  if (!repositories?.length) return describeRouteChanges(moves, exhaustive)
  const omittedRepos = repositories.slice(MAX_REPOSITORY_GROUPS).flatMap(({ repos }) => repos)
  return [
    ...repositories
      .slice(0, MAX_REPOSITORY_GROUPS)
      .flatMap((group, index) => [
        ...(index > 0 ? [''] : []),
        `In ${formatList(group.repos)}:`,
        ...describeRouteChanges(group.moves, group.exhaustive),
      ]),
    ...(omittedRepos.length > 0
      ? ['', `Routes also move in ${formatList(omittedRepos)}; --json lists every one.`]
      : []),
  ]
}

/** Formats `routeChanges` as a table. Routes with the same change share a line. */
function describeRouteChanges(routeChanges: RouteChange[], exhaustive: boolean): string[] {
  const truncationNote = exhaustive
    ? []
    : ['There were too many principals and models to evaluate, so more routes may change.']
  if (routeChanges.length === 0) return exhaustive ? ['No route moves.'] : truncationNote
  const groups = groupRouteChanges(routeChanges)
  const rows = groups
    .slice(0, MAX_ROUTE_LINES)
    .map(({ principals, before, after, requirements }) => [
      principals,
      formatRoute(before),
      formatRoute(after),
      requirements,
    ])
  const omittedCount = groups.length - rows.length
  return [
    ...formatTable([['WHO', 'BEFORE', 'AFTER', 'ASKING FOR'], ...rows]),
    ...(omittedCount > 0 ? [`… and ${omittedCount} more lines; --json lists every route.`] : []),
    ...truncationNote,
  ]
}
