import { createBatcher } from '../../../io/batcher.ts'
import { formatIsoTime } from '../../../io/time.ts'
import type { Ports } from '../../../ports.ts'
import { decodeUlidTimeMs } from '../../../protocol/tokens.ts'
import type { LeaseStore } from '../../keys/store.ts'
import { RECEIPT_DIMENSIONS } from '../../reports/dimensions.ts'
import { buildReceipt, createEmptyKeyUsage } from '../../reports/key-usage.ts'
import { createLedgerReader } from '../../reports/ledger-reader.ts'
import { SPEND_LAYOUTS } from '../../reports/rollup.ts'
import type { Reports } from '../../reports/store.ts'
import type { StorageDependencies } from '../storage.ts'
import { createRollupDirectory } from './rollup-directory.ts'
import { LEAF_BYTES, openFileSegmentStore } from './segment-store.ts'

/** A revoke must be acknowledged promptly, even while the rollups are being rebuilt. */
const RECEIPT_TIMEOUT_MS = 2000
/** A key's rows can be dated this long before its mint, if the clock stepped back. */
const MAX_CLOCK_STEP_MS = 7 * 86_400_000

export interface FileReportsOptions extends StorageDependencies {
  ledgerPath: string
  leases: Pick<LeaseStore, 'listNewestLeases'>
}

export async function openFileReports(
  ports: Pick<Ports, 'disk' | 'clock' | 'log'>,
  { ledgerPath: path, leases, requestTracker, prices }: FileReportsOptions,
): Promise<Reports> {
  const { disk, clock } = ports
  const rollups = createRollupDirectory(disk, `${path}.rollups`)
  const reader = createLedgerReader(ports, {
    openStore: (_priceFingerprint, signal) =>
      openFileSegmentStore({ disk, path, rollups, leafBytes: LEAF_BYTES }, signal),
    layouts: [...SPEND_LAYOUTS, RECEIPT_DIMENSIONS],
    prices,
  })

  // `requestTracker` has all the usage of a key that this process minted. The usage of older keys is in the ledger.
  // If the clock has stepped back, any stored lease may be dated after this process's start.
  const trackedSinceMs = (await leases.listNewestLeases(Number.MAX_SAFE_INTEGER)).reduce(
    (sinceMs, { keyId }) => Math.max(sinceMs, decodeUlidTimeMs(keyId) + 1),
    requestTracker.startedAtMs,
  )
  const isTracked = (keyId: string) => decodeUlidTimeMs(keyId) >= trackedSinceMs

  const readStoredUsage = createBatcher(clock, {
    maxItems: Infinity,
    async run(keyIds: string[]) {
      const oldestMs = keyIds.reduce((minimum, keyId) => Math.min(minimum, decodeUlidTimeMs(keyId)), Infinity)
      const timeout = new AbortController()
      const cancelTimeout = clock.setTimeout(RECEIPT_TIMEOUT_MS, () => timeout.abort())
      const usages = await Promise.race([
        reader.queryKeyUsages(keyIds, { since: formatIsoTime(oldestMs - MAX_CLOCK_STEP_MS) }, timeout.signal),
        // The query may be queued behind a long report.
        new Promise<null>((resolve) => timeout.signal.addEventListener('abort', () => resolve(null))),
      ]).finally(cancelTimeout)
      return keyIds.map((keyId) => usages?.get(keyId) ?? null)
    },
  })

  async function getReceipt(keyId: string, isLive = false) {
    const inFlightCount = requestTracker.countInFlight(keyId)
    // `requestTracker` also lacks a key that has expired, or that was revoked before a restart and a clock step.
    const trackedUsage = isTracked(keyId) && (requestTracker.getKeyUsage(keyId) ?? (isLive && createEmptyKeyUsage()))
    const usage = trackedUsage || (await readStoredUsage(keyId).catch(() => null))
    return usage && buildReceipt(usage, inFlightCount)
  }

  const statLedger = () => disk.stat(path).catch(() => null)
  if (((await statLedger())?.sizeBytes ?? 0) >= LEAF_BYTES) reader.updateRollups()
  return {
    ...reader,
    getReceipt,
    listReceipts: (keyIds) => Promise.all(keyIds.map((keyId) => getReceipt(keyId, true))),
    async close() {
      await reader.close()
      // Record the final size and modification time, so that the next start detects an edit made in between.
      const stat = rollups.isInUse() ? await statLedger() : null
      if (stat) await rollups.observeLedger(stat).then(rollups.saveState)
    },
  }
}
