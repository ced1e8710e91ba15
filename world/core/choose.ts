import { type Arbitrary, Random } from 'fast-check'
import { xorshift128plus } from 'pure-rand/generator/xorshift128plus'
import type { Choices, Question } from './choices.ts'

const GENERATOR_SEEDS = 2 ** 30

/** What a scenario decides with. Put the harmless option first: failures shrink towards it. */
export function createChoose(choices: Choices) {
  function pick<Option>(label: string, options: readonly Option[], how: Partial<Question> = {}): Option {
    const wording = (answer: number) => `${label}=${typeof options[answer] === 'object' ? answer : options[answer]}`
    return options[choices.ask({ label, count: options.length, wording, ...how })] as Option
  }
  // fast-check's `sample` is asynchronous, so this calls the synchronous `generate`, with no bias factor.
  function generated<Value>(arbitrary: Arbitrary<Value>, seed: number): Value {
    const generator = xorshift128plus(seed)
    // Without a jump, the first outputs of adjacent seeds are correlated.
    generator.jump()
    return arbitrary.generate(new Random(generator), undefined).value
  }

  return {
    /** Both ends included. */
    between: (label: string, min: number, max: number): number =>
      min + choices.ask({ label, count: max - min + 1, wording: (answer) => `${label}=${min + answer}` }),
    oneOf: <const Option>(label: string, options: readonly Option[]): Option => pick(label, options),
    /** Like `oneOf`, but a sweep runs every option, in every combination with the run's other enumerated choices. */
    each: <const Option>(label: string, options: readonly Option[]): Option =>
      pick(label, options, { enumerated: true }),
    chance: (label: string, odds = 0.5): boolean =>
      pick(label, [false, true], { odds, wording: (answer) => (answer ? label : '') }),
    /** A value from a fast-check generator. */
    from: <Value>(label: string, arbitrary: Arbitrary<Value>): Value =>
      generated(arbitrary, choices.ask({ label, count: GENERATOR_SEEDS })),
    /** A workload of `length` values, each from a choice of its own, so that shrinking can drop any of them. */
    listFrom: <Value>(label: string, arbitrary: Arbitrary<Value>, length: number): Value[] =>
      Array.from({ length }, () => choices.ask({ label, count: GENERATOR_SEEDS }))
        .filter((seed) => seed !== 0)
        .map((seed) => generated(arbitrary, seed)),
  }
}

export type Choose = ReturnType<typeof createChoose>
