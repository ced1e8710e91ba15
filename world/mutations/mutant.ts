import { readdirSync } from 'node:fs'
import { basename } from 'node:path'

/** A realistic bug, expressed as an edit to one source file. */
export interface Mutant {
  /** A short description of the bug. */
  name: string
  file: string
  /** Text that occurs exactly once in `file`. A run of whitespace matches any run of whitespace. */
  find: string
  replace: string
  /** The scenario that must detect the mutant, or a saved run that must, as `regressions/NAME.json`. */
  expectedScenario: string
}

/** Loads the mutants whose area (file name) equals a filter or whose name contains one. No filter selects all. */
export async function loadMutants(filters: readonly string[] = []): Promise<Mutant[]> {
  const selectedMutants: Mutant[] = []
  for (const file of readdirSync(new URL('mutants', import.meta.url))) {
    const area = basename(file, '.ts')
    const areaMutants: Mutant[] = (await import(`./mutants/${area}.ts`)).default
    const matchesFilter = ({ name }: Mutant) => filters.some((filter) => filter === area || name.includes(filter))
    selectedMutants.push(...(filters.length > 0 ? areaMutants.filter(matchesFilter) : areaMutants))
  }
  return selectedMutants
}

/** Returns the offsets of `find` in `source`, or null unless it occurs exactly once. */
export function findMutantRange(source: string, { find }: Mutant): { startOffset: number; endOffset: number } | null {
  const [match, ...others] = source.matchAll(new RegExp(find.split(/\s+/).map(RegExp.escape).join('\\s+'), 'g'))
  return match && others.length === 0 ? { startOffset: match.index, endOffset: match.index + match[0].length } : null
}

/** Returns the mutated source, or null unless `find` occurs exactly once in `source`. */
export function applyMutant(source: string, mutant: Mutant): string | null {
  const range = findMutantRange(source, mutant)
  return range && source.slice(0, range.startOffset) + mutant.replace + source.slice(range.endOffset)
}
