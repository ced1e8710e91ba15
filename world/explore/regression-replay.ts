import {
  type ChoiceRequest,
  type ChoiceSource,
  createOccurrenceCounter,
  createReplayChoiceSource,
  createSeededChoiceSource,
} from '../core/choices.ts'
import type { Regression } from './regression-format.ts'

/** Bounds the search for a moved option, because `choose.between` can have any number of values. */
const MAX_SCANNED_OPTIONS = 1000
const OCCURRENCE_CHANGE_PROBABILITY = 0.5

/**
 * Creates the choice source for one replay of `regression`. Attempt 0 repeats the saved delays and fault occurrences.
 * Each later attempt uses `attempt` as the seed for new delays, and moves some faults to another occurrence of their
 * event. Every choice that the file does not name gets 0, its fault-free value.
 * @returns `choiceSource`, and `unusedLabels`, the labels of saved values that the scenario has not requested yet.
 */
export function createRegressionReplay(regression: Regression, attempt: number) {
  const recordedSource = createReplayChoiceSource(regression.tape)
  const seededSource = createSeededChoiceSource(attempt)
  const countChoice = createOccurrenceCounter()
  const countValue = createOccurrenceCounter()

  function varyOccurrence(occurrence: number): number {
    const request = { label: 'occurrence', count: 2 * occurrence + 3, probability: OCCURRENCE_CHANGE_PROBABILITY }
    return (attempt > 0 && seededSource(request)) || occurrence
  }
  const pendingFaults = regression.faults.map((fault) => ({ ...fault, occurrence: varyOccurrence(fault.occurrence) }))

  // A fault that is not possible at its occurrence is injected at the next one where it is.
  function selectFault({ event, kinds }: NonNullable<ChoiceRequest['fault']>): number {
    const fault = pendingFaults.find(
      ({ kind, host, operation, path, occurrence }) =>
        host === event.host &&
        operation === event.operation &&
        path === event.path &&
        occurrence <= event.occurrence &&
        kinds.includes(kind),
    )
    if (!fault) return 0
    pendingFaults.splice(pendingFaults.indexOf(fault), 1)
    return kinds.indexOf(fault.kind) + 1
  }

  function selectOption({ label, count, describeValue }: ChoiceRequest): number {
    const occurrence = countChoice(label)
    const saved = regression.choices.find((choice) => choice.label === label && choice.occurrence === occurrence)
    if (!saved) return 0
    const candidates = [saved.index, ...Array(Math.min(count, MAX_SCANNED_OPTIONS)).keys()]
    return candidates.find((index) => index < count && describeValue?.(index) === saved.description) ?? 0
  }

  const replayChoice: ChoiceSource = (request) => {
    if (request.fault) return selectFault(request.fault)
    if (request.describeValue) return selectOption(request)
    return attempt === 0 || request.isGeneratorSeed ? recordedSource(request) : seededSource(request)
  }
  const savedValues = new Map(Object.entries(regression.values))
  const unusedLabels = new Set(savedValues.keys())
  replayChoice.resolveValue = (label, generatedValue) => {
    unusedLabels.delete(label)
    const savedValue = savedValues.get(label)?.[countValue(label) - 1]
    return savedValue === undefined ? generatedValue : structuredClone(savedValue)
  }
  return { choiceSource: replayChoice, unusedLabels }
}
