import { type Choice, type ChoiceSource, createSeededChoiceSource } from '../core/choices.ts'
import { type Run, runScenario } from '../run.ts'
import type { Scenario } from '../scenario.ts'

/** Identifies one run. Without `case`, the seed also decides the enumerated choices. */
export interface RunId {
  seed: number
  /** The 1-based index of the run in the enumeration for `seed`. */
  case?: number
}

/** A run, with a factory for the choice source that reproduces it. */
export interface RunRecord {
  id: RunId
  createChoiceSource(): ChoiceSource
  run: Run
}

export async function runSeed(scenario: Scenario, seed: number): Promise<RunRecord> {
  const createChoiceSource = () => createSeededChoiceSource(seed)
  return { id: { seed }, createChoiceSource, run: await runScenario(scenario, createChoiceSource()) }
}

/** Runs every combination of the scenario's enumerated choices, depth first. `seed` decides all other choices. */
export async function* runCases(scenario: Scenario, seed: number): AsyncGenerator<RunRecord> {
  let path: number[] | null = []
  for (let caseNumber = 1; path; caseNumber++) {
    const currentPath = path
    const createChoiceSource = () => createPathChoiceSource(currentPath, createSeededChoiceSource(seed))
    const run = await runScenario(scenario, createChoiceSource())
    yield { id: { seed, case: caseNumber }, createChoiceSource, run }
    path = getNextPath(run.choices.filter(({ enumerated }) => enumerated))
  }
}

function createPathChoiceSource(path: readonly number[], fallbackSource: ChoiceSource): ChoiceSource {
  let pathIndex = 0
  return (choiceRequest) => (choiceRequest.enumerated ? (path[pathIndex++] ?? 0) : fallbackSource(choiceRequest))
}

function getNextPath(choices: readonly Choice[]): number[] | null {
  const incrementIndex = choices.findLastIndex(({ value, count }) => value < count - 1)
  if (incrementIndex < 0) return null
  return choices.slice(0, incrementIndex + 1).map(({ value }, index) => (index === incrementIndex ? value + 1 : value))
}

/** Returns null if the enumeration has no case `id.case`. */
export async function runById(scenario: Scenario, id: RunId): Promise<RunRecord | null> {
  if (id.case === undefined) return runSeed(scenario, id.seed)
  for await (const record of runCases(scenario, id.seed)) if (record.id.case === id.case) return record
  return null
}
