import { formatRequirement, formatRoute } from '../../factory/policy/format.ts'
import { buildMatrix } from '../../factory/policy/matrix.ts'
import { getRouteScope } from '../../factory/policy/scope.ts'
import type { Requirement } from '../../protocol/model.ts'
import { redactValue } from '../../protocol/secrets.ts'
import { formatTable, printJson, printToStdout } from '../output.ts'
import { formatHeadline, openTarget, type ReadFlags, readRoutingView, toFailure } from './target.ts'

export async function showMatrix(flags: ReadFlags & { requirement?: Requirement[] }): Promise<void> {
  const target = await openTarget(flags)
  const { state, set, repo, corruptionError } = await readRoutingView(target, flags)
  const result = redactValue(
    buildMatrix(getRouteScope(target.settings, repo, process.env), set, state, flags.requirement),
  )
  const rows = result.cells.map((cell) => [
    cell.role,
    cell.request_face,
    formatRequirement(cell.requirement),
    cell.state,
    cell.guardrail_id ?? (cell.policy_id ? `${cell.policy_id}${cell.policy_scope ? ' (host)' : ''}` : '-'),
    cell.state === 'managed' || cell.state === 'unmanaged' ? formatRoute(cell) : cell.reason,
  ])
  if (flags.json) printJson(result)
  else if (!corruptionError)
    printToStdout(
      formatHeadline({ ...target, repo }, set),
      '',
      formatTable([['ROLE', 'MODE', 'ASKING FOR', 'STATE', 'POLICY', 'ROUTE'], ...rows]),
    )
  if (corruptionError) throw toFailure(corruptionError)
}
