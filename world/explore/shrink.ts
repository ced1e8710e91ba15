import { createReplayChoiceSource, type RecordedChoices, toRecordedChoices } from '../core/choices.ts'
import { type Run, runScenario } from '../run.ts'
import type { Scenario } from '../scenario.ts'

// The budget counts choices rather than seconds, so that shrinking is deterministic.
const CHOICE_BUDGET = 400_000
const MAX_ATTEMPTS = 600

/** Returns the smallest run found that fails with the same violation as `failedRun`. */
export async function shrinkRun(scenario: Scenario, failedRun: Run): Promise<Run> {
  let smallestRun = failedRun
  let attemptCount = 0
  let choiceCount = 0
  const tryCandidate = async (recordedChoices: RecordedChoices): Promise<boolean> => {
    if (attemptCount++ >= MAX_ATTEMPTS || choiceCount >= CHOICE_BUDGET) return false
    const run = await runScenario(scenario, createReplayChoiceSource(recordedChoices))
    choiceCount += run.choices.length
    const isSameFailure =
      run.violation?.kind === failedRun.violation?.kind && run.violation?.name === failedRun.violation?.name
    if (!isSameFailure || !isSmaller(run, smallestRun)) return false
    smallestRun = run
    return true
  }

  for (let previousRun: Run | null = null; previousRun !== smallestRun; ) {
    previousRun = smallestRun
    // Remove entire labels first: most failures need no delay or split.
    for (const label of Object.keys(toRecordedChoices(smallestRun.choices)))
      await tryCandidate({ ...toRecordedChoices(smallestRun.choices), [label]: [] })
    for (const label of Object.keys(toRecordedChoices(smallestRun.choices))) {
      const getValues = () => toRecordedChoices(smallestRun.choices)[label] ?? []
      const tryValues = (values: number[]) =>
        tryCandidate({ ...toRecordedChoices(smallestRun.choices), [label]: values })
      await removeBlocks(getValues, tryValues)
      const isScenarioChoice = smallestRun.choices.some(
        (choice) => choice.label === label && choice.description !== undefined,
      )
      await reduceValues(getValues, tryValues, isScenarioChoice ? Number.POSITIVE_INFINITY : MAX_REDUCIBLE_VALUE)
    }
  }
  return smallestRun
}

type TryValues = (values: number[]) => Promise<boolean>

async function removeBlocks(getValues: () => number[], tryValues: TryValues): Promise<void> {
  for (let size = getValues().length >> 1; size >= 1; size >>= 1) {
    for (let index = 0; index < getValues().length; index += size) {
      const block = getValues().slice(index, index + size)
      if (!block.some(Boolean) || (await tryValues(getValues().toSpliced(index, size, ...block.fill(0))))) continue
      if (await tryValues(getValues().toSpliced(index, size))) index -= size
    }
  }
}

/** A larger value of the world's own choices is a seed or a byte offset, where a smaller number is not a simpler case. */
const MAX_REDUCIBLE_VALUE = 64

/** Reduces each value of at most `maxValue`: to 1 if possible, and otherwise by steps that halve. */
async function reduceValues(getValues: () => number[], tryValues: TryValues, maxValue: number): Promise<void> {
  for (let index = 0; index < getValues().length; index++) {
    const getValue = () => getValues()[index] ?? 0
    const tryValue = (value: number) => value > 0 && value < getValue() && tryValues(getValues().with(index, value))
    if (getValue() > maxValue || (await tryValue(1))) continue
    for (let step = getValue() >> 1; step >= 1; step >>= 1) await tryValue(getValue() - step)
  }
}

/** Compares the number of non-zero choices, then their sum. */
function isSmaller(run: Run, baseline: Run): boolean {
  const [runValues, baselineValues] = [run, baseline].map(({ choices }) =>
    choices.map(({ value }) => value).filter(Boolean),
  )
  const sumValues = (values: number[] = []) => values.reduce((sum, value) => sum + value, 0)
  return (
    ((runValues?.length ?? 0) - (baselineValues?.length ?? 0) || sumValues(runValues) - sumValues(baselineValues)) < 0
  )
}
