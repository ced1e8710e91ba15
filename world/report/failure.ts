import { quoteShellArgument } from '../../src/protocol/shell.ts'
import type { Violation } from '../core/context.ts'
import type { RunId } from '../explore/plan.ts'
import type { Run } from '../run.ts'
import type { NamedScenario } from '../scenario.ts'
import { buildSteps, describeChoices, formatSteps, isFault, simplifyTrace } from './timeline.ts'

const MAX_STEPS_SHOWN = 80

const HEADING_FORMATTERS: Record<Violation['kind'], (name: string) => string> = {
  invariant: (name) => `Broken invariant ${name}`,
  assertion: (name) => `Failed at ${name}`,
  uncaught: (name) => `Uncaught error at ${name}`,
  stuck: () => 'Stuck',
  escape: () => 'Not simulated',
  nondeterminism: () => 'Not deterministic',
}

export const describeRunId = (id: RunId): string => `seed ${id.seed}${id.case ? `, case ${id.case}` : ''}`

export const describeAdr = ({ adr = [] }: NamedScenario): string => adr.map((entry) => `ADR-${entry}`).join(', ')

/** Formats the run's violation with the same short ids as the timeline. */
export function describeViolation({ violation, trace }: Run): string[] {
  if (!violation) return []
  const request = violation.requestId ? ` at request #${violation.requestId}` : ''
  const lines = `${HEADING_FORMATTERS[violation.kind](violation.name)}${request}: ${violation.message}`
    .trimEnd()
    .split('\n')
  const asEvents = lines.map((text) => ({ atMs: 0, kind: 'note' as const, host: '', text }))
  return simplifyTrace([...trace, ...asEvents], Number.POSITIVE_INFINITY)
    .slice(-lines.length)
    .map(({ text }) => text)
}

/** Formats the last steps of `run`, and those before them that are a fault or part of the violation. */
export function describeRun(run: Run): string[] {
  const steps = buildSteps(run)
  const shownSteps = steps.filter(
    (step) => step.number > steps.length - MAX_STEPS_SHOWN || step.isViolation || isFault(step),
  )
  const hiddenCount = steps.length - shownSteps.length
  return [...(hiddenCount > 0 ? [`  … ${hiddenCount} earlier steps are omitted`] : []), ...formatSteps(shownSteps)]
}

export const describeFailure = (scenario: NamedScenario, id: RunId, smallestRun: Run, command: string): string[] => [
  `FAIL ${scenario.name} (${describeRunId(id)})  ${describeAdr(scenario)}`.trimEnd(),
  `Guarantee: ${scenario.guarantee}`,
  ...describeViolation(smallestRun),
  `Smallest failing run: ${describeChoices(smallestRun.choices)}`,
  ...describeRun(smallestRun),
  `Replay: ${command} replay ${quoteShellArgument(scenario.source ?? scenario.name)} --seed ${id.seed}${id.case ? ` --case ${id.case}` : ''}`,
]
