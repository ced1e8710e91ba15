import { createMutex } from '../io/mutex.ts'
import { formatIsoTime } from '../io/time.ts'
import type { Ports } from '../ports.ts'
import { Failure, getErrorCode } from '../protocol/failure.ts'
import type { ReloadError } from '../protocol/views.ts'

type ReloadSource = ReloadError['source']

/** Throws to keep the old values. It may instead resolve to an array of the `Failure`s of a partial reload. */
type ReloadStep = () => Promise<unknown>

export type Reloader = ReturnType<typeof createReloader>

/** Runs the steps of a SIGHUP, and retains their errors for the accounts view. */
export function createReloader({ clock, log }: Pick<Ports, 'clock' | 'log'>) {
  const steps = new Map<ReloadSource, ReloadStep>()
  const errorsBySource = new Map<ReloadSource, ReloadError[]>()
  const runExclusive = createMutex()

  function reportFailures(source: ReloadSource, failures: readonly Failure[]): void {
    const at = formatIsoTime(clock.nowMs())
    const errors = failures.map(({ message, hint }) => ({ source, detail: message, hint, at }))
    errorsBySource.set(source, errors)
    for (const { detail, hint } of errors) log.error({ source, detail, hint }, 'could not load a configuration source')
  }

  const toFailure = (source: ReloadSource, error: unknown): Failure =>
    error instanceof Failure
      ? error
      : new Failure('usage', `cannot reload the ${source} (${getErrorCode(error)})`, 'check the path and free space')

  const listErrors = (): ReloadError[] => [...errorsBySource.values()].flat()

  return {
    register: (source: ReloadSource, step: ReloadStep): void => void steps.set(source, step),
    reportFailures,
    listErrors,
    /** Waits for a reload in progress. Later reloads do nothing, because the stores are about to close. */
    close: (): Promise<void> => runExclusive(async () => steps.clear()),
    /** Runs every step, even if one fails. Never rejects. */
    reloadAll: (): Promise<ReloadError[]> =>
      runExclusive(async () => {
        for (const [source, step] of steps) {
          const result = await step().catch((error: unknown) => [toFailure(source, error)])
          reportFailures(source, Array.isArray(result) ? result : [])
        }
        const errors = listErrors()
        log.info({ error_count: errors.length }, 'gateway reloaded')
        return errors
      }),
  }
}
