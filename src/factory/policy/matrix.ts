import { getRequirementKey, type Requirement, requirementSchema } from '../../protocol/model.ts'
import { compareStrings } from '../../protocol/text.ts'
import { ROLES, type Role } from '../../protocol/worker.ts'
import { getModelRequirement } from '../spawn/aliases.ts'
import { buildRouteContext, type RouteScope } from './context.ts'
import type { RouteDecision } from './decision.ts'
import { resolveRoute } from './resolve.ts'
import { type RouteSummary, summarizeRoute } from './route-summary.ts'
import type { PolicySet, SnapshotState } from './schema.ts'

export const MAX_MATRIX_REQUIREMENTS = 8
const DEFAULT_REQUIREMENT: Requirement = { kind: 'capability', value: 'balanced' }
export const MATRIX_INVOCATION_MODES = ['agentic', 'one-shot'] as const
const COMPARED_FIELDS = ['state', 'account_id', 'provider_binding', 'effective_model'] as const

type DecisionFields = 'outcome' | 'policy_source' | 'policy_revision' | 'provider_binding' | 'explanation'

export interface MatrixCell extends RouteSummary, Pick<RouteDecision, DecisionFields> {
  key: string
  role: Role
  request_face: (typeof MATRIX_INVOCATION_MODES)[number]
  requirement: Requirement
}

export interface Matrix {
  repo: string
  policy_revision: number
  snapshot_hash: string
  snapshot_state: SnapshotState
  /** Present if host policies exist, or their workspace is corrupt. */
  host_revision?: number
  cells: MatrixCell[]
}

export interface CellChange {
  key: string
  changed: boolean
  changed_fields: Array<(typeof COMPARED_FIELDS)[number]>
  before: MatrixCell | null
  after: MatrixCell | null
}

/** Parses `text` as `kind:value`, the format of query parameters and cell keys. Returns null if it is invalid. */
export function parseRequirement(text: string): Requirement | null {
  const [kind, ...value] = text.split(':')
  return requirementSchema.safeParse({ kind, value: value.join(':') }).data ?? null
}

/**
 * Resolves every combination of role, invocation mode and requirement against `set`. Empty `requirements` means
 * `DEFAULT_REQUIREMENT`.
 */
export function buildMatrix(
  scope: RouteScope,
  set: PolicySet,
  snapshotState: SnapshotState,
  requirements: readonly Requirement[] = [],
): Matrix {
  const columns = new Map(requirements.map((requirement) => [getRequirementKey(requirement), requirement]))
  if (columns.size === 0) columns.set(getRequirementKey(DEFAULT_REQUIREMENT), DEFAULT_REQUIREMENT)
  const cells: MatrixCell[] = []
  for (const role of ROLES)
    for (const invocationMode of MATRIX_INVOCATION_MODES)
      for (const requirement of columns.values()) {
        const context = buildRouteContext(scope, {
          principalId: role,
          invocationMode,
          requirement: toSpawnRequirement(requirement),
        })
        const resolution = resolveRoute(context, { set, state: snapshotState }, { expandModel: scope.expandModel })
        const { outcome, policy_source, policy_revision, provider_binding, explanation } = resolution.decision
        cells.push({
          key: `${role}|${invocationMode}|${requirement.kind}:${requirement.value}`,
          role,
          request_face: invocationMode,
          requirement,
          ...summarizeRoute(resolution),
          outcome,
          policy_source,
          policy_revision,
          provider_binding,
          explanation,
        })
      }
  return {
    repo: scope.repo,
    policy_revision: set.revision,
    snapshot_hash: set.content_hash,
    snapshot_state: snapshotState,
    ...(set.host && { host_revision: set.host.revision }),
    cells,
  }
}

/** No spawn has the requirement `concrete_model:opus`. The column shows what that `--model` asks for instead. */
const toSpawnRequirement = (requirement: Requirement): Requirement =>
  requirement.kind === 'concrete_model' ? getModelRequirement(requirement.value) : requirement

/** Compares every cell of `before` and `after`. The result is sorted by key. */
export function diffMatrices(before: Matrix, after: Matrix): CellChange[] {
  const indexCellsByKey = ({ cells }: Matrix) => new Map(cells.map((cell) => [cell.key, cell]))
  const [beforeCells, afterCells] = [indexCellsByKey(before), indexCellsByKey(after)]
  return [...new Set([...beforeCells.keys(), ...afterCells.keys()])].sort(compareStrings).map((key) => {
    const [previous, current] = [beforeCells.get(key) ?? null, afterCells.get(key) ?? null]
    const changed_fields = COMPARED_FIELDS.filter((field) => (previous?.[field] ?? null) !== (current?.[field] ?? null))
    return { key, changed: changed_fields.length > 0, changed_fields, before: previous, after: current }
  })
}
