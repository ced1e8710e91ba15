import type { BlastRadius, BlastRadiusRow } from '../../factory/enforcement/blast-radius.ts'
import { formatList, formatRouteLimits } from '../../factory/policy/format.ts'
import { formatTable } from '../output.ts'

const EFFECT_ORDER = ['move', 'refuse', 'pin']
const MAX_LINES = 60

/** Formats `report` as a headline and a table. */
export function describeBlastRadius(report: BlastRadius): string[] {
  const { repo, revision, host_revision, counts, rows } = report
  const hostText = host_revision > 0 ? ` and host revision ${host_revision}` : ''
  const revisionText =
    report.snapshot_state === 'corrupt' ? 'while its policies are damaged' : `at revision ${revision}${hostText}`
  return [
    `Blast radius of ${repo} ${revisionText}: of ${rows.length} kinds of spawn, ${counts.move} move, ${counts.refuse} are refused and ${counts.pin} are pinned.`,
    '',
    ...formatBlastTable(report),
  ]
}

/** Formats the rows of `report`, and notes on them. Spawns with the same outcome share a line. */
export function formatBlastTable(report: BlastRadius): string[] {
  const { counts, rows } = report
  const lines = mergeRows(rows)
  const hints = new Map(rows.flatMap((row) => (row.effect === 'refuse' ? [[row.reason, row.hint]] : [])))
  const notes = [
    lines.length > MAX_LINES && `… and ${lines.length - MAX_LINES} more lines; --json lists every one.`,
    !report.exhaustive &&
      'Too many principal and model pairs; each principal was evaluated only with the models of its own policies.',
    report.omitted_principals > 0 && `The row limit was reached: ${report.omitted_principals} principals are omitted.`,
    ...[...hints].map(([reason, hint]) => `${reason}: ${hint}.`),
    counts.move + counts.pin > 0 &&
      "Every enforced spawn gets one model, subagents included, unless its policy has additional_models. A model chosen only in the CLI's own settings is overridden.",
    !report.reaches_gateway &&
      `The settings send no spawn of this repository through the gateway, so ${report.mode === 'canary' ? 'arming alone does nothing' : 'none is bound to a model'}.`,
    rows.some((row) => row.only_with_provider_flag) &&
      `* Only when started with --provider gateway; otherwise direct and ${report.mode === 'canary' ? 'unaffected' : 'unaffected unless refused above'}.`,
  ]
  return [
    ...formatTable([['EFFECT', 'RESULT', 'POLICY', 'WHO', 'ASKING FOR'], ...lines.slice(0, MAX_LINES)]),
    '',
    ...notes.filter((note) => note !== false),
  ]
}

function mergeRows(rows: BlastRadiusRow[]): string[][] {
  const modesByPrincipal = new Map(groupDistinctValues(rows.map((row) => [row.principal, row.face])))
  const modeGroups = groupDistinctValues(
    rows.map((row) => [[...formatOutcomeCells(row), formatRequestedModel(row), row.principal], row.face]),
  )
  const principalGroups = groupDistinctValues(
    modeGroups.map(([key, invocationModes]): [string[], string] => {
      const principal = key[4] ?? ''
      const hasAllModes = invocationModes.length === modesByPrincipal.get(principal)?.length
      return [key.slice(0, 4), hasAllModes ? principal : `${principal} (${invocationModes.join()})`]
    }),
  )
  const allPrincipals = [...modesByPrincipal.keys()]
  const modelGroups = groupDistinctValues(
    principalGroups.map(([key, principals]) => [
      [...key.slice(0, 3), formatPrincipals(principals, allPrincipals)],
      key[3] ?? '',
    ]),
  )
  const getEffectRank = ([effect = '']: string[]) => EFFECT_ORDER.indexOf(effect.replace('*', ''))
  return modelGroups
    .map(([key, requestedModels]) => [...key, formatList(requestedModels)])
    .sort((left, right) => getEffectRank(left) - getEffectRank(right))
}

function formatOutcomeCells(row: BlastRadiusRow): string[] {
  const effect = row.effect + (row.only_with_provider_flag ? '*' : '')
  const policyId = row.policy_id ?? '-'
  if (row.effect === 'refuse') return [effect, `${row.outcome}: ${row.reason}`, policyId]
  const destination = row.effect === 'pin' ? 'the same model' : `${row.after.model} on ${row.after.account_id}`
  return [effect, destination + formatRouteLimits({ account_id: row.after.account_id, grant: row.grant }), policyId]
}

const formatRequestedModel = ({ asks: requestedModel, requirement }: BlastRadiusRow): string =>
  requestedModel || (requirement.value === 'high-reasoning' ? '(high-reasoning)' : '(no model)')

function formatPrincipals(principals: string[], allPrincipals: string[]): string {
  const principalSet = new Set(principals)
  const excludedPrincipals = allPrincipals.filter((name) => !principalSet.has(name))
  if (excludedPrincipals.length === 0) return 'everyone'
  const isMajority =
    excludedPrincipals.length + principals.length === allPrincipals.length &&
    excludedPrincipals.length < principals.length
  return isMajority && !principals.some((name) => name.endsWith(')'))
    ? `all but ${formatList(excludedPrincipals)}`
    : formatList(principals)
}

/** Groups the distinct values of `pairs` by key. Keys and values keep their order of first appearance. */
function groupDistinctValues<Key>(pairs: Array<[Key, string]>): Array<[Key, string[]]> {
  const groups = Map.groupBy(pairs, ([key]) => JSON.stringify(key))
  return [...groups].map(([key, group]) => [JSON.parse(key), [...new Set(group.map(([, value]) => value))]])
}
