import { type Backtest, type BacktestInput, runBacktest } from '../../factory/enforcement/backtest/backtest.ts'
import type { BacktestRoute } from '../../factory/enforcement/backtest/replay.ts'
import { readBacktestViews } from '../../factory/operations/backtest-views.ts'
import { formatList } from '../../factory/policy/format.ts'
import { requireRepository } from '../../factory/settings/settings.ts'
import { formatCount, formatOptionalMoney, formatPlural } from '../../protocol/format.ts'
import { formatTable, printJson, printToStderr, printToStdout } from '../output.ts'
import { type FileFlags, readPolicyFile, readProposal } from './apply.ts'
import { reportMutationError } from './mutation-errors.ts'
import { openTarget, toFailure } from './target.ts'

const MAX_LINES = 40
const PROGRESS_INTERVAL_MS = 100
const CLEAR_LINE = '\r\x1b[K'

export async function backtestPolicies(file: string | undefined, flags: FileFlags & { since?: string }): Promise<void> {
  const { target, draft } =
    file === undefined
      ? { target: await openTarget({ ...flags, host: true }), draft: null }
      : await readDraft(file, flags)
  const { ports, dataRoot, settings } = target
  const selectedRepo = target.repo ?? (flags.repo === undefined ? null : requireRepository(settings, flags.repo))
  const views = await readBacktestViews(
    target.readSnapshot,
    selectedRepo ? [selectedRepo] : Object.values(settings.repos),
    draft,
  )
  if (!(views instanceof Map)) throw toFailure(views)

  const onProgress = process.stderr.isTTY ? createProgressPrinter() : undefined
  const result = await runBacktest({
    ports,
    dataRoot,
    env: process.env,
    settings,
    views,
    since: flags.since,
    onProgress,
  }).finally(() => {
    if (onProgress) process.stderr.write(CLEAR_LINE)
  })
  if (flags.json) printJson(result)
  else printToStdout(describeBacktest(result, flags.since))
  if (result.cost_problem)
    printToStderr(`warning: the costs are unknown: ${result.cost_problem.cause}`, `hint: ${result.cost_problem.hint}`)
  if (result.unreadable_records > 0)
    printToStderr(
      `warning: ${formatPlural(result.unreadable_records, 'shadow record is', 'shadow records are')} damaged, and not counted; see \`hfroute shadow\``,
    )
  if (!settings.gateway_route_shadow_enabled)
    printToStderr('warning: gateway_route_shadow_enabled is off, so recent spawns may not have been recorded')
}

/** Returns the set that applying `file` would save. Throws the error that applying it would get. */
async function readDraft(file: string, flags: FileFlags) {
  const { target, proposal } = await readProposal(await readPolicyFile(file), flags)
  const preview = await target.workspace.preview({ ...proposal.edit, expected_revision: proposal.baseRevision })
  const error = preview.refusal && (proposal.mapError ? proposal.mapError(preview.refusal) : preview.refusal)
  if (error) throw reportMutationError(error, proposal.getSourceLocation)
  return { target, draft: { workspace: target.workspace.repo, set: preview.after } }
}

function createProgressPrinter(): BacktestInput['onProgress'] {
  let nextPrintMs = performance.now() + PROGRESS_INTERVAL_MS
  return ({ readBytes, totalBytes }, spawnCount) => {
    if (performance.now() < nextPrintMs) return
    nextPrintMs = performance.now() + PROGRESS_INTERVAL_MS
    process.stderr.write(
      `${CLEAR_LINE}Replaying: ${Math.floor((100 * readBytes) / totalBytes)}%, ${formatPlural(spawnCount, 'spawn')}`,
    )
  }
}

function formatRoute(route: BacktestRoute): string {
  if ('refused' in route) return `refused: ${route.refused}`
  return `${route.model ?? 'an unknown model'}${route.account_id ? ` on ${route.account_id}` : ', direct'}`
}

function describeBacktest(result: Backtest, since: string | undefined): string[] {
  const { spawn_count, moved_count, refused_count, recorded_cost_usd, projected_cost_usd, rows } = result
  const period = since ? ` since ${since.replace(/\.\d+/, '')}` : ''
  if (spawn_count === 0) return [`No spawn has been recorded${period}.`]
  const tableRows = rows
    .slice(0, MAX_LINES)
    .map((row) => [
      formatCount(row.spawn_count),
      row.repo,
      row.principal ?? '(others)',
      formatRoute(row.before),
      formatRoute(row.after),
      row.policy_id ?? '-',
      formatOptionalMoney(row.recorded_cost_usd),
      formatOptionalMoney(row.projected_cost_usd),
    ])
  const notes = [
    rows.length > MAX_LINES && `… and ${formatCount(rows.length - MAX_LINES)} more lines; --json lists every one.`,
    recorded_cost_usd !== null &&
      `Recorded cost: ${formatOptionalMoney(recorded_cost_usd)}. Projected cost: ${formatOptionalMoney(projected_cost_usd)}.`,
    recorded_cost_usd !== null && `The projection is an estimate: ${result.projection}.`,
    result.unmetered_count > 0 &&
      `${formatPlural(result.unmetered_count, 'spawn was', 'spawns were')} not metered by the gateway, and neither cost includes that.`,
    result.unpriced_models.length > 0 &&
      `No rate is known for ${formatList(result.unpriced_models)}, so a fallback rate was used.`,
  ]
  return [
    `Of ${formatPlural(spawn_count, 'spawn')}${period}, enforcement would have moved ${formatCount(moved_count)} and refused ${formatCount(refused_count)}.`,
    '',
    ...(rows.length > 0
      ? [
          ...formatTable([
            ['SPAWNS', 'REPOSITORY', 'WHO', 'BEFORE', 'AFTER', 'POLICY', 'RECORDED', 'PROJECTED'],
            ...tableRows,
          ]),
          '',
        ]
      : []),
    ...notes.filter((note) => note !== false),
  ]
}
