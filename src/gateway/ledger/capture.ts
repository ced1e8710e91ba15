import { join } from 'node:path'
import { catchNotFound, ensureDirectory, withFile, writeAll } from '../../io/files.ts'
import { createMutex } from '../../io/mutex.ts'
import type { Cancel, Ports } from '../../ports.ts'
import { getErrorCode } from '../../protocol/failure.ts'
import { toRepositorySlug } from '../../protocol/repo.ts'
import type { Lease } from '../keys/store.ts'
import type { GatewaySettings } from '../settings.ts'

/** A capture is aborted once this many bytes are waiting to be written, so that a slow disk cannot exhaust memory. */
const MAX_UNWRITTEN_BYTES = 64 * 1024 * 1024
const MIN_SWEEP_INTERVAL_MS = 1000
const MAX_SWEEP_INTERVAL_MS = 3_600_000
// `bodyDir` is configurable and may contain unrelated files, which must not be deleted.
const CAPTURE_FILE_PATTERN = /^[0-9A-Z]{26}\.(?:request|response)\.body$/

type BodyKind = 'request' | 'response'

/** Writes one request's request and response bodies to disk. A capture failure never fails the request. */
export interface Capture {
  write(bodyKind: BodyKind, bytes: Buffer): void
  /** Resolves to true if every byte passed to `write` was written. */
  finish(): Promise<boolean>
}

export interface BodyStore {
  /** Whether `lease.captureBodies` is set and `lease.repoSlug` is still in `bodyCaptureRepos`. */
  isCaptureEnabled(lease: Lease): boolean
  /** Returns null unless `isCaptureEnabled(lease)`. */
  startCapture(lease: Lease, requestId: string): Capture | null
  close(): void
}

export function openBodyStore(
  { disk, clock, log }: Pick<Ports, 'disk' | 'clock' | 'log'>,
  settings: Pick<GatewaySettings, 'bodyDir' | 'bodyCaptureRepos' | 'bodyRetentionSeconds'>,
): BodyStore {
  const { bodyDir, bodyCaptureRepos } = settings
  const retentionMs = settings.bodyRetentionSeconds * 1000
  let unwrittenBytes = 0
  let cancelSweep: Cancel | null = null
  let isClosed = false

  function scheduleSweep(): void {
    if (cancelSweep || isClosed) return
    cancelSweep = clock.setTimeout(
      Math.min(Math.max(retentionMs / 10, MIN_SWEEP_INTERVAL_MS), MAX_SWEEP_INTERVAL_MS),
      sweepExpiredFiles,
    )
  }

  /** Schedules another sweep only while captured files remain. */
  async function sweepExpiredFiles(): Promise<void> {
    cancelSweep = null
    const handleSweepError = (error: unknown) => {
      log.warn({ code: getErrorCode(error) }, 'old captured bodies could not be removed')
      scheduleSweep()
    }
    for (const name of (await catchNotFound(disk.list(bodyDir)).catch(handleSweepError)) ?? []) {
      if (CAPTURE_FILE_PATTERN.test(name) && !isClosed)
        await catchNotFound(deleteIfExpired(join(bodyDir, name))).catch(handleSweepError)
    }
  }

  async function deleteIfExpired(path: string): Promise<void> {
    if (clock.nowMs() - (await disk.stat(path)).modifiedMs >= retentionMs) await disk.unlink(path)
    else scheduleSweep()
  }

  function createCapture(requestId: string): Capture {
    const pendingChunks: Record<BodyKind, Buffer[]> = { request: [], response: [] }
    let isIntact = true
    const abortCapture = (code: string) => {
      if (isIntact) log.warn({ request_id: requestId, code }, 'a body could not be captured')
      isIntact = false
    }
    const runExclusive = createMutex()
    let hasDirectory = false

    async function appendPendingChunks(bodyKind: BodyKind): Promise<void> {
      const bytes = Buffer.concat(pendingChunks[bodyKind].splice(0))
      const path = join(bodyDir, `${requestId}.${bodyKind}.body`)
      try {
        if (!hasDirectory) await ensureDirectory(disk, bodyDir)
        hasDirectory = true
        if (isIntact) await withFile(disk, path, 'append', (file) => writeAll(file, bytes))
      } catch (error) {
        abortCapture(getErrorCode(error))
      }
      unwrittenBytes -= bytes.length
      scheduleSweep()
    }

    return {
      write(bodyKind, bytes) {
        if (unwrittenBytes > MAX_UNWRITTEN_BYTES) abortCapture('disk-too-slow')
        if (!isIntact) return
        unwrittenBytes += bytes.length
        if (pendingChunks[bodyKind].push(bytes) === 1) void runExclusive(() => appendPendingChunks(bodyKind))
      },
      finish: () => runExclusive(() => isIntact),
    }
  }

  void sweepExpiredFiles()
  const isCaptureEnabled = (lease: Lease) =>
    lease.captureBodies && bodyCaptureRepos.includes(toRepositorySlug(lease.repoSlug))
  return {
    isCaptureEnabled,
    startCapture: (lease, requestId) => (isCaptureEnabled(lease) ? createCapture(requestId) : null),
    close() {
      isClosed = true
      cancelSweep?.()
    },
  }
}
