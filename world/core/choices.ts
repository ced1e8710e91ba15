import { createSeededRandom } from './random.ts'

/** Identifies an event at which a fault can be injected, independently of all other events. */
export interface FaultEvent {
  host: string
  operation: string
  path: string
  /** 1-based. Counts the events with the same `host`, `operation` and `path` while fault injection is enabled. */
  occurrence: number
}

export interface ChoiceRequest {
  label: string
  /** The number of possible values, from 0 (no fault) to `count - 1`. */
  count: number
  /** The probability that a seeded source returns a non-zero value. If omitted, values are uniformly distributed. */
  probability?: number
  /** If true, a sweep runs every value. */
  enumerated?: boolean
  /** Formats a value for reports. Built-in delays and splits omit it, and reports only count them. */
  describeValue?: (value: number) => string
  /** Set if the choice injects a fault at `event`. Value `n` selects `kinds[n - 1]`. */
  fault?: { event: FaultEvent; kinds: readonly string[] }
  /** True if the value seeds a fast-check generator. */
  isGeneratorSeed?: boolean
}

export interface Choice extends Pick<ChoiceRequest, 'label' | 'count' | 'enumerated'> {
  value: number
  description?: string
}

/** Returns the value that the scenario receives for `label`: `generatedValue`, or a saved replacement. */
type ResolveValue = (label: string, generatedValue: unknown) => unknown

export interface ChoiceSource {
  (choiceRequest: ChoiceRequest): number
  resolveValue?: ResolveValue
}

/**
 * The chosen values of one run, in one list per label. In a single flat list, one extra disk call would shift every
 * later value, which would hinder shrinking and invalidate saved runs whenever the code changes.
 */
export type RecordedChoices = Record<string, number[]>

/** Returns a function that counts its calls for each `label`, from 1. */
export function createOccurrenceCounter(): (label: string) => number {
  const counts = new Map<string, number>()
  return (label) => counts.set(label, (counts.get(label) ?? 0) + 1).get(label) as number
}

export function createSeededChoiceSource(seed: number): ChoiceSource {
  const random = createSeededRandom(seed)
  return ({ count, probability }) => {
    if (probability === undefined) return Math.floor(random() * count)
    return random() < probability ? 1 + Math.floor(random() * (count - 1)) : 0
  }
}

export function createReplayChoiceSource(recordedChoices: RecordedChoices): ChoiceSource {
  const countOccurrence = createOccurrenceCounter()
  return ({ label, count }) => {
    const index = countOccurrence(label) - 1
    return Math.min(recordedChoices[label]?.[index] ?? 0, count - 1)
  }
}

/** Omits trailing zeros, because a replay source returns 0 after the end of a list. */
export function toRecordedChoices(choices: readonly Choice[]): RecordedChoices {
  const valuesByLabel = new Map<string, number[]>()
  for (const { label, value } of choices) valuesByLabel.get(label)?.push(value) ?? valuesByLabel.set(label, [value])
  const trimmed = [...valuesByLabel].map(
    ([label, values]) => [label, values.slice(0, values.findLastIndex(Boolean) + 1)] as const,
  )
  return Object.fromEntries(trimmed.filter(([, values]) => values.length > 0))
}

/** The single source of all nondeterministic decisions in a run. */
export class Choices {
  readonly history: Choice[] = []
  readonly #choiceSource: ChoiceSource
  readonly resolveValue: ResolveValue

  constructor(choiceSource: ChoiceSource, resolveValue: ResolveValue = (_label, generatedValue) => generatedValue) {
    this.resolveValue = resolveValue
    this.#choiceSource = choiceSource
  }

  chooseValue(choiceRequest: ChoiceRequest): number {
    if (choiceRequest.count < 2 || choiceRequest.probability === 0) return 0
    const value = this.#choiceSource(choiceRequest)
    const { label, count, enumerated, describeValue } = choiceRequest
    this.history.push({ label, count, enumerated, value, description: describeValue?.(value) })
    return value
  }
}
