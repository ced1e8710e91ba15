import { formatList } from '../../factory/policy/format.ts'
import type { HistoryEntry } from '../../factory/workspace/history.ts'
import type { Verification } from '../../factory/workspace/verification.ts'
import { formatPlural } from '../../protocol/format.ts'
import { redactValue } from '../../protocol/secrets.ts'
import { formatTable, printJson, printToStdout, reportError } from '../output.ts'
import { openTarget, type PolicyFlags, toFailure } from './target.ts'

export async function showHistory(flags: PolicyFlags & { limit?: number; before?: number }): Promise<void> {
  const { workspace } = await openTarget(flags)
  const page = redactValue(await workspace.getHistory({ limit: flags.limit, before: flags.before, brief: true }))
  if (flags.json) printJson({ repo: workspace.repo, ...page })
  else if (page.records.length === 0)
    printToStdout(`${workspace.repo} has no records${flags.before ? ' that old' : ''}.`)
  else {
    printToStdout(
      formatTable([['RECORD', 'REVISION', 'WHEN', 'WHO', 'WHAT', 'POLICIES'], ...page.records.map(formatHistoryRow)]),
    )
    if (page.truncated) printToStdout('', `For older records, add --before ${page.next_before}.`)
  }
  reportProblems(page)
}

function formatHistoryRow({ seq, recorded_at, payload }: HistoryEntry): Array<string | number> {
  const { kind, outcome, diff, target_revision, recovered } = payload
  const isAborted = outcome === 'aborted'
  const operation = kind + (kind === 'rollback' ? ` to ${target_revision}` : '')
  const note = isAborted ? ', aborted' : recovered ? ', recovered' : ''
  const ids = [
    ...diff.added.map((id) => `+${id}`),
    ...diff.changed.map((id) => `~${id}`),
    ...diff.removed.map((id) => `-${id}`),
  ]
  const timestamp = String(recorded_at).replace(/\.\d+|\+00:00$/, (part) => (part.startsWith('+') ? 'Z' : ''))
  return [seq, isAborted ? '-' : payload.new_revision, timestamp, payload.actor, operation + note, formatList(ids)]
}

export async function verifyHistory(flags: PolicyFlags): Promise<void> {
  const { workspace } = await openTarget(flags)
  const result = await workspace.verify()
  const ok = result.problems.length === 0
  if (flags.json) printJson({ repo: workspace.repo, ok, ...result })
  else if (ok) {
    printToStdout(
      `Verified: ${workspace.repo} is at revision ${result.revision}, with ${formatPlural(result.record_count, 'record')}.`,
    )
    if (result.head_record_hash) printToStdout(`The last record's hash is ${result.head_record_hash}.`)
    if (result.transaction_open)
      printToStdout('A write is still open. The factory closes it at its next start or write.')
  }
  reportProblems(result)
}

function reportProblems({ problems }: Verification): void {
  for (const problem of problems) process.exitCode = reportError(toFailure(problem))
}
