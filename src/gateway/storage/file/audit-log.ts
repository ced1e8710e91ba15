import { join } from 'node:path'
import { catchNotFound } from '../../../io/files.ts'
import { StoreUnavailable } from '../../../io/outage.ts'
import { openWriteAheadLog } from '../../../io/write-ahead-log.ts'
import type { Ports } from '../../../ports.ts'
import { getErrorCode } from '../../../protocol/failure.ts'
import type { AuditEntry } from '../../../protocol/operator.ts'
import type { AuditLog } from '../../operator/store.ts'

const FORMAT = {
  name: 'hfroute-operator-log',
  version: 1,
  corruptionEffect: 'a budget or a disabled account could be forgotten',
  corruptionHint: 'restore it from a backup, or move it aside and set the budgets and account states again',
}

/** The caller must hold the lock on `stateDir`. The file is created by the first write. */
export async function openFileAuditLog(
  ports: Pick<Ports, 'disk' | 'clock' | 'log'>,
  stateDir: string,
): Promise<AuditLog & { close(): Promise<void> }> {
  const path = join(stateDir, 'operator.jsonl')
  /** The entry of revision N is at index N - 1. */
  const entries: AuditEntry[] = []
  const openLog = () =>
    openWriteAheadLog<AuditEntry>(ports, {
      path,
      format: FORMAT,
      description: 'the operator log',
      slackRecords: Number.POSITIVE_INFINITY,
      state: {
        get recordCount() {
          return entries.length
        },
        applyRecord(entry) {
          entries[entry.revision - 1] = entry
        },
        iterateRecords: () => entries,
      },
    })
  let writeAheadLog = (await catchNotFound(ports.disk.stat(path))) && (await openLog())

  return {
    readSnapshot: async () => entries,
    readEntriesAfter: null,
    async appendEntries(newEntries) {
      writeAheadLog ??= await openLog().catch((error: unknown) => {
        throw new StoreUnavailable(getErrorCode(error))
      })
      await writeAheadLog.append(newEntries)
      return true
    },
    async listEntries(limit, beforeRevision) {
      const endIndex = Math.min(beforeRevision - 1, entries.length)
      return entries.slice(Math.max(0, endIndex - limit), endIndex).reverse()
    },
    close: async () => writeAheadLog?.close(),
  }
}
