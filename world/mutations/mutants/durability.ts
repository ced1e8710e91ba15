import type { Mutant } from '../mutant.ts'

export default [
  {
    name: 'compaction drops a revocation that arrives during it',
    file: 'src/io/write-ahead-log.ts',
    find: 'recordsSinceSnapshot?.push(record)',
    replace: 'if (!isRetried(record)) recordsSinceSnapshot?.push(record)',
    expectedScenario: 'compaction-keeps-concurrent-writes',
  },
  {
    name: 'a key works in the millisecond of its expiry',
    file: 'src/gateway/storage/file/lease-store.ts',
    find: 'if (!lease || lease.expiresAtMs > nowMs)',
    replace: 'if (!lease || lease.expiresAtMs >= nowMs)',
    expectedScenario: 'expiry-is-exact',
  },
  {
    name: 'on PostgreSQL, a key works in the millisecond of its expiry',
    file: 'src/gateway/storage/postgres/lease-store.ts',
    find: 'if (lease.expiresAtMs > nowMs)',
    replace: 'if (lease.expiresAtMs >= nowMs)',
    expectedScenario: 'expiry-is-exact',
  },
  {
    name: 'the appender forgets rows written during a sync',
    file: 'src/io/append-file.ts',
    find: 'this.#unsyncedChunks.splice(0, chunkCount)',
    replace: 'this.#unsyncedChunks = []',
    expectedScenario: 'rows-during-a-sync-survive',
  },
  {
    name: 'the workspace lock is released before the work that follows a recovery',
    file: 'src/factory/workspace/store.ts',
    find: 'return await callback( await readState(',
    replace: 'return callback( await readState(',
    expectedScenario: 'recovery-excludes-other-writers',
  },
  {
    name: 'requests are forwarded while the ledger file is unwritable',
    file: 'src/gateway/storage/file/ledger-store.ts',
    find: '() => rows.isWritable() && journal.isWritable()',
    replace: '() => journal.isWritable()',
    expectedScenario: 'full-disk-stops-spending',
  },
  {
    name: 'the spool deletes a file before inserting its rows',
    file: 'src/gateway/storage/postgres/spool.ts',
    find: 'await insertRows(rows).then(() => catchNotFound(disk.unlink(path)))',
    replace: 'await catchNotFound(disk.unlink(path)).then(() => insertRows(rows))',
    expectedScenario: 'spool-survives-faults',
  },
  {
    name: 'recovery trusts rows whose sync failed in the previous process',
    file: 'src/gateway/storage/file/recovery.ts',
    find: 'if (state.starts.size > 0) await rewriteRange(',
    replace: 'if (false) await rewriteRange(',
    expectedScenario: 'restart-rewrites-unsynced-rows',
  },
  {
    name: 'the journal is replayed beyond a lost line',
    file: 'src/gateway/storage/file/journal.ts',
    find: 'if (bytes.includes(0)) return',
    replace: 'if (bytes.includes(0)) continue',
    expectedScenario: 'journal-ends-at-a-lost-line',
  },
  {
    name: 'recovery resumes after the damaged copy of the last row',
    file: 'src/gateway/storage/file/ledger-scan.ts',
    find: 'lines.findLast(({ bytes }) => bytes.includes(marker))',
    replace: 'lines.find(({ bytes }) => bytes.includes(marker))',
    expectedScenario: 'damaged-row-is-charged-once',
  },
] satisfies Mutant[]
