import { isDeepStrictEqual } from 'node:util'
import { readBudgetsFile } from '../../io/budgets-file.ts'
import { nodeDisk } from '../../node/disk.ts'
import { describeBudgetLimits, describeBudgetMatch } from '../../protocol/budget-format.ts'
import { openControlPlane } from '../control-plane.ts'
import { printJson, printToStdout } from '../output.ts'
import { getBudgetPath, readBudgets, toBudget } from './client.ts'
import { warnOfUnknownNames } from './unknown-names.ts'

/** Budgets that are written together share one pass over the ledger. */
const MAX_CONCURRENT_WRITES = 16

/** Validates the whole file before the first write. Applying it again writes nothing. */
export async function applyBudgets(path: string, flags: { dataRoot?: string; json?: boolean; prune?: boolean }) {
  const budgets = await readBudgetsFile(nodeDisk, path)
  const controlPlane = await openControlPlane(flags)
  const existing = new Map((await readBudgets(controlPlane, 0)).budgets.map((view) => [view.id, toBudget(view)]))
  const changedBudgets = budgets.filter((budget) => !isDeepStrictEqual(budget, existing.get(budget.id)))
  const unlistedIds = [...new Set(existing.keys()).difference(new Set(budgets.map(({ id }) => id)))]
  const printProgress = (line: string) => flags.json || printToStdout(line)

  for (let index = 0; index < changedBudgets.length; index += MAX_CONCURRENT_WRITES) {
    const batch = changedBudgets.slice(index, index + MAX_CONCURRENT_WRITES)
    const results = await Promise.allSettled(
      batch.map((budget) => controlPlane.write('PUT', getBudgetPath(budget.id), budget)),
    )
    for (const budget of batch.filter((_, batchIndex) => results[batchIndex]?.status === 'fulfilled')) {
      const action = existing.has(budget.id) ? 'Updated' : 'Created'
      printProgress(
        `${action} budget ${budget.id}: ${describeBudgetLimits(budget)}, for ${describeBudgetMatch(budget)}.`,
      )
    }
    for (const result of results) if (result.status === 'rejected') throw result.reason
  }
  // Remove last, so that traffic is never without a limit while one budget replaces another.
  for (const id of flags.prune ? unlistedIds : []) {
    await controlPlane.write('DELETE', getBudgetPath(id))
    printProgress(`Removed budget ${id}.`)
  }
  await warnOfUnknownNames(controlPlane, changedBudgets)

  const changedIds = changedBudgets.map(({ id }) => id)
  const unchangedIds = budgets.filter((budget) => !changedBudgets.includes(budget)).map(({ id }) => id)
  if (flags.json) {
    return printJson({
      created: changedIds.filter((id) => !existing.has(id)),
      updated: changedIds.filter((id) => existing.has(id)),
      unchanged: unchangedIds,
      removed: flags.prune ? unlistedIds : [],
    })
  }
  if (unchangedIds.length > 0) printToStdout(`Unchanged: ${unchangedIds.join(', ')}.`)
  if (unlistedIds.length > 0 && !flags.prune)
    printToStdout(`Not in the file, and kept: ${unlistedIds.join(', ')}. --prune removes them.`)
  if (budgets.length === 0 && unlistedIds.length === 0) printToStdout(`${path} lists no budget.`)
}
