import { redactText } from '../../src/protocol/secrets.ts'
import type { Choice } from '../core/choices.ts'
import type { TraceEvent } from '../core/trace.ts'
import type { Run } from '../run.ts'

const ULID_PATTERN = /\b[0-9A-HJKMNP-TV-Z]{26}\b/g
const LONG_ID_PATTERN = /\b((?:dec|gwd|mut)_[0-9a-f]{6}|sha256:[0-9a-f]{8})[0-9a-f]+/g
const MAX_TEXT_LENGTH = 160

/** Returns `trace` with its ids replaced by short names, numbered in order of appearance. */
export function simplifyTrace<Event extends TraceEvent>(trace: readonly Event[], maxLength = MAX_TEXT_LENGTH): Event[] {
  const keyIds = new Set(trace.flatMap(({ text }) => /(?:issued |key_id=|keys\/|^201 )(\w{26})/.exec(text)?.[1] ?? []))
  const shortIds = new Map([...keyIds].map((id, index) => [id, `key_${index + 1}`]))
  const shortenId = (id: string) => {
    if (!shortIds.has(id)) shortIds.set(id, `id_${shortIds.size - keyIds.size + 1}`)
    return shortIds.get(id) as string
  }
  return omitStartupEvents(trace).map((event) => {
    const text = redactText(event.text).replace(ULID_PATTERN, shortenId).replace(LONG_ID_PATTERN, '$1')
    return { ...event, text: text.length > maxLength ? `${text.slice(0, maxLength)}…` : text }
  })
}

/** Omits the disk events of each host's first start, unless a fault occurred during it. */
function omitStartupEvents<Event extends TraceEvent>(trace: readonly Event[]): Event[] {
  const omittedEvents = new Set<TraceEvent>()
  for (const host of new Set(trace.map((event) => event.host))) {
    const [first, ...rest] = trace.filter((event) => event.host === host)
    const end = rest.findIndex(({ kind }) => kind !== 'disk')
    if (first?.text === 'boots' && rest[end]?.kind === 'log')
      for (const event of rest.slice(0, end)) omittedEvents.add(event)
  }
  return trace.filter((event) => !omittedEvents.has(event))
}

/** One row of a timeline, as text or on the page. */
export interface Step extends TraceEvent {
  /** The step's position in the run, from 1. */
  number: number
  /** Whether the step is the violation, or belongs to the request or key that the violation names. */
  isViolation: boolean
  /** `host`, followed by the process id if the timeline has more than one process of that host. */
  sender: string
  receiver: string | undefined
}

/** Returns the steps of `run`. If the run failed, the last step is its violation. */
export function buildSteps({ trace, violation }: Pick<Run, 'trace' | 'violation'>): Step[] {
  const namedIds = violation?.message.match(ULID_PATTERN) ?? []
  const events = trace.map((event) => ({
    ...event,
    isViolation:
      (event.requestId !== undefined && event.requestId === violation?.requestId) ||
      namedIds.some((id) => event.text.includes(id)),
  }))
  if (violation) {
    const text = `violation: ${violation.message.split('\n', 1)[0]}`
    const { requestId } = violation
    events.push({ atMs: trace.at(-1)?.atMs ?? 0, kind: 'note', host: 'scenario', text, requestId, isViolation: true })
  }

  const processIds = new Map<string | undefined, Set<number>>()
  for (const { host, processId, to, toProcessId } of events) {
    if (processId) processIds.getOrInsert(host, new Set()).add(processId)
    if (toProcessId) processIds.getOrInsert(to, new Set()).add(toProcessId)
  }
  const formatProcess = (host: string, id: number | undefined) =>
    id && (processIds.get(host)?.size ?? 0) > 1 ? `${host}[${id}]` : host

  return simplifyTrace(events).map((event, index) => ({
    ...event,
    number: index + 1,
    text: event.requestId ? `${event.text} (#${event.requestId})` : event.text,
    sender: formatProcess(event.host, event.processId),
    receiver: event.to && formatProcess(event.to, event.toProcessId),
  }))
}

export const isFault = ({ kind }: TraceEvent): boolean => kind === 'fault' || kind === 'crash'

const PREFIXES: Partial<Record<TraceEvent['kind'], string>> = { disk: 'disk: ', log: 'log: ' }

/** Returns one line per step. The first column has `!` for an injected fault and `✗` for the violation. */
export function formatSteps(steps: readonly Step[]): string[] {
  const formatParticipants = ({ sender, receiver }: Step) => (receiver ? `${sender} → ${receiver}` : sender)
  const participantsWidth = steps.reduce((width, step) => Math.max(width, formatParticipants(step).length), 0)
  const lastStep = steps.at(-1)
  return steps.map((step) => {
    const mark = isFault(step) ? '!' : step.isViolation ? '✗' : ' '
    const number = String(step.number).padStart(String(lastStep?.number).length)
    const time = String(step.atMs).padStart(String(lastStep?.atMs).length)
    return `${mark} ${number}  ${time} ms  ${formatParticipants(step).padEnd(participantsWidth)}  ${PREFIXES[step.kind] ?? ''}${step.text}`
  })
}

/** Returns a summary such as `retries=2, 1 × network delay`. */
export function describeChoices(choices: readonly Choice[]): string {
  const descriptions = choices.flatMap(({ description }) => description || [])
  const counts = new Map<string, number>()
  for (const { label, value, description } of choices) {
    if (value > 0 && description === undefined && label !== 'entropy') counts.set(label, (counts.get(label) ?? 0) + 1)
  }
  const countDescriptions = [...counts].map(([label, count]) => `${count} × ${label}`)
  return [...descriptions, ...countDescriptions].join(', ') || 'no fault, delay or split'
}
