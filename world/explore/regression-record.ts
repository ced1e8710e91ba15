import { type ChoiceSource, createOccurrenceCounter, toRecordedChoices } from '../core/choices.ts'
import { type Run, runScenario } from '../run.ts'
import type { NamedScenario } from '../scenario.ts'
import type { Regression } from './regression-format.ts'

/** Returns the coverage marks of `run` and the descriptions of its non-zero choices. */
export const getSituation = ({ coverageMarks, choices }: Run): string[] => [
  ...new Set([...choices.flatMap(({ value, description }) => (value > 0 && description) || []), ...coverageMarks]),
]

/** Whether JSON represents `value` without loss. */
function isJsonValue(value: unknown): boolean {
  if (value === null || typeof value === 'string' || typeof value === 'boolean') return true
  if (typeof value !== 'object') return Number.isFinite(value) && !Object.is(value, -0)
  if (Array.isArray(value)) return Array.from(value).every(isJsonValue)
  return [null, Object.prototype].includes(Object.getPrototypeOf(value)) && Object.values(value).every(isJsonValue)
}

/** Runs `scenario` with `choiceSource`, and returns that run as a regression. */
export async function recordRegression(
  scenario: NamedScenario,
  choiceSource: ChoiceSource,
  why: string,
): Promise<Regression> {
  const choices: Regression['choices'] = []
  const faults: Regression['faults'] = []
  const values = new Map<string, Regression['values'][string]>()
  const nonJsonLabels = new Set<string>()
  const countOccurrence = createOccurrenceCounter()

  const chooseAndRecord: ChoiceSource = (request) => {
    const { label, fault, describeValue } = request
    const index = choiceSource(request)
    const [kind, description, occurrence] = [fault?.kinds[index - 1], describeValue?.(index), countOccurrence(label)]
    if (fault && kind) faults.push({ kind, ...fault.event })
    else if (description) choices.push({ label, occurrence, description, index })
    return index
  }
  chooseAndRecord.resolveValue = (label, generatedValue) => {
    const value = choiceSource.resolveValue ? choiceSource.resolveValue(label, generatedValue) : generatedValue
    // Copy the value, because the scenario may modify it.
    if (isJsonValue(value)) values.getOrInsert(label, []).push(JSON.parse(JSON.stringify(value)))
    else nonJsonLabels.add(label)
    return value
  }
  const run = await runScenario(scenario, chooseAndRecord)

  // A label with a non-JSON value keeps its generator seeds in `tape` instead.
  for (const label of nonJsonLabels) values.delete(label)
  const unnamedChoices = run.choices.filter(({ label, description }) => description === undefined && !values.has(label))
  return {
    schema_version: 2,
    why,
    scenario: scenario.source ?? scenario.name,
    situation: getSituation(run),
    values: Object.fromEntries(values),
    choices,
    faults,
    tape: toRecordedChoices(unnamedChoices),
  }
}
