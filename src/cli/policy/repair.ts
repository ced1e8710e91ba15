import { getOperatorId } from '../../factory/api/write-gate.ts'
import { formatList } from '../../factory/policy/format.ts'
import type { RepairAction } from '../../factory/workspace/repair.ts'
import type { RecoveryOutcome } from '../../factory/workspace/store.ts'
import { formatPlural } from '../../protocol/format.ts'
import { redactValue } from '../../protocol/secrets.ts'
import { printJson, printToStderr, printToStdout } from '../output.ts'
import { requireConfirmation } from './confirm.ts'
import { describeChanges } from './describe.ts'
import { openTarget, type PolicyFlags } from './target.ts'

const RECOVERY_MESSAGES: Record<RecoveryOutcome, string[]> = {
  clean: [],
  completed: ['An interrupted write had been applied, and is now in the history.'],
  'rolled-back': ['An interrupted write had not been applied, and is now recorded as aborted.'],
  'still-open': ['An interrupted write was found open.'],
}

const POLICIES_LOST_WARNING =
  'warning: neither file holds policies that can be read; with none, spawns take their legacy routes'

export async function repairPolicies(
  flags: PolicyFlags & { adopt?: boolean; dryRun?: boolean; yes?: boolean },
): Promise<void> {
  const { workspace } = await openTarget(flags)
  const { adopt, dryRun = false } = flags
  // Print the problems first, so that they are visible even if the repair is rejected.
  if (!flags.json)
    printToStdout((await workspace.verify()).problems.map(({ code, detail }) => `Found: ${detail} (${code}).`))
  const repairOptions = { actor: getOperatorId(process.env), adopt }
  const dryRunReport = await workspace.repair({ ...repairOptions, dryRun: true })
  // Canary spawns are held while the snapshot is corrupt; an empty policy set would allow all of them.
  if (dryRunReport.mend?.policies_lost) {
    printToStderr(POLICIES_LOST_WARNING)
    if (!dryRun && !flags.yes) await requireConfirmation('Reset to an empty policy set?', flags)
  }
  const report = redactValue(dryRun ? dryRunReport : await workspace.repair(repairOptions))
  if (flags.json) return printJson({ repo: workspace.repo, dry_run: dryRun, ...report })
  printToStdout(RECOVERY_MESSAGES[report.recovery])
  if (report.mend) printToStdout(describeRepairAction(report.mend, dryRun))
  else printToStdout(`Nothing ${report.recovery === 'clean' ? '' : 'else '}in ${workspace.repo} needs repair.`)
}

function describeRepairAction(action: RepairAction, dryRun: boolean): string[] {
  const { kind, revision, dropped_records: droppedCount, redacted_policy_ids: redactedIds } = action
  const selectTense = (infinitive: string, pastTense: string) => (dryRun ? `Would ${infinitive}` : pastTense)
  const verb = kind === 'adopt' ? selectTense('adopt', 'Adopted') : selectTense('restore', 'Restored')
  const lines = [
    ...describeChanges(action.changes),
    ...action.set_aside.map((path) => `${selectTense('keep', 'Kept')} the damaged file as ${path}.`),
    droppedCount > 0 &&
      `${selectTense('drop', 'Dropped')} ${formatPlural(droppedCount, 'line')} from the history, starting at the first invalid one.`,
    redactedIds.length > 0 && `The history redacts secrets, so save these policies again: ${formatList(redactedIds)}.`,
    `${verb} ${formatPlural(action.policy_count, 'policy', 'policies')} as revision ${revision}.`,
  ]
  return lines.filter((line) => line !== false)
}
