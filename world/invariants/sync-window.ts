import type { SimulationContext } from '../core/context.ts'

/** Rows are synced within this delay, so a power cut may lose only more recent rows. */
const MAX_SYNC_DELAY_MS = 100 + 50
/** After the last disk fault, a running gateway has rewritten and synced its rows within this delay. */
const MAX_REPAIR_DELAY_MS = 2000

/**
 * Returns the time of the gateway's crash if it is down, or the current time. A terminated process syncs nothing; the
 * next start syncs its rows.
 */
function getLastSyncOpportunityMs(context: SimulationContext): number {
  const events = context.trace.filter(({ host }) => host === 'gateway')
  const startIndex = events.findLastIndex(({ kind, text }) => kind === 'log' && text.includes('gateway listening'))
  return events.slice(startIndex + 1).find(({ kind }) => kind === 'crash')?.atMs ?? context.scheduler.elapsedMs
}

const isExit = ({ kind, text }: { kind: string; text: string }) => kind === 'crash' || text === 'is asked to stop'

/** Returns the time from which rows may be unsynced because of a failed or blocked sync, or Infinity. */
function getUnrepairedFaultMs(context: SimulationContext): number {
  const events = context.trace.filter(
    ({ host, kind, text }) => host === 'gateway' && (kind === 'fault' || isExit({ kind, text })),
  )
  const diskFaults = events.filter(({ kind, text }) => kind === 'fault' && /^E[A-Z]+ at |is held$/.test(text))
  if (!diskFaults.some(({ text }) => text.includes('sync'))) return Number.POSITIVE_INFINITY
  const repairedAtMs = (diskFaults.at(-1)?.atMs ?? 0) + MAX_REPAIR_DELAY_MS
  const isRepaired = !events.some(({ kind, text, atMs }) =>
    isExit({ kind, text }) ? atMs < repairedAtMs : text.endsWith('is held'),
  )
  return isRepaired ? Number.POSITIVE_INFINITY : (events[0]?.atMs ?? 0)
}

/** Call at a power cut of the host `gateway`. Returns the time before which the file store's rows must be durable. */
export const getSyncedBeforeMs = (context: SimulationContext): number =>
  Math.min(getLastSyncOpportunityMs(context), getUnrepairedFaultMs(context)) - MAX_SYNC_DELAY_MS
