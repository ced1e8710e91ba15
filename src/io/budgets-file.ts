import * as z from 'zod'
import type { Disk } from '../ports.ts'
import { type Budget, budgetSchema, MAX_BUDGETS } from '../protocol/budget.ts'
import { Failure } from '../protocol/failure.ts'
import { type Document, type FieldPath, parseDocuments } from './document/document.ts'
import { readTextFile } from './document/read.ts'
import { validateDocument } from './document/validate.ts'

const FORMAT_HINT = 'write a budget such as `{id: monthly, limit_usd: 500}`, or a list of them under `budgets:`'

const listSchema = z.array(budgetSchema).max(MAX_BUDGETS)
const wrapperSchema = z.strictObject({ budgets: listSchema })

/** Removes from the output of `hfroute budget list --json` what is not a setting, so that it can be applied. */
function removeViewFields(value: unknown): void {
  const view = Object(value)
  if (!('revision' in view && Array.isArray(view.budgets))) return
  for (const field of ['schema_version', 'revision']) delete view[field]
  for (const budget of view.budgets)
    for (const field of ['usage', 'usage_truncated', 'backfilling']) delete budget?.[field]
}

function parseDocument(document: Document): Array<{ budget: Budget; path: FieldPath }> {
  const { value } = document
  removeViewFields(value)
  if (Array.isArray(value))
    return validateDocument(document, listSchema).map((budget, index) => ({ budget, path: [index] }))
  if (!Object.hasOwn(Object(value), 'budgets')) return [{ budget: validateDocument(document, budgetSchema), path: [] }]
  return validateDocument(document, wrapperSchema).budgets.map((budget, index) => ({
    budget,
    path: ['budgets', index],
  }))
}

/** Parses YAML or JSON `text` whose documents are each one budget, a list of budgets, or `{budgets: [...]}`. */
export function parseBudgetsFile(name: string, text: string): Budget[] {
  const documents = parseDocuments(name, text)
  if (documents.length === 0) throw new Failure('usage', `${name} is empty`, FORMAT_HINT)
  const budgetsById = new Map<string, Budget>()
  for (const document of documents) {
    for (const { budget, path } of parseDocument(document)) {
      if (budgetsById.has(budget.id)) {
        const cause = `${document.getSourceLocation([...path, 'id'])}: the id ${budget.id} is repeated`
        throw new Failure('usage', cause, 'give each budget its own id')
      }
      budgetsById.set(budget.id, budget)
    }
  }
  return [...budgetsById.values()]
}

export async function readBudgetsFile(disk: Disk, path: string): Promise<Budget[]> {
  const text = await readTextFile(disk, path)
  if (text === null)
    throw new Failure('usage', `${path} does not exist`, `check the path, or create it; ${FORMAT_HINT}`)
  return parseBudgetsFile(path, text)
}
