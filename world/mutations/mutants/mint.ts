import type { Mutant } from '../mutant.ts'

export default [
  {
    name: 'the store yields between its check and its record',
    file: 'src/gateway/storage/file/lease-store.ts',
    find: 'const commit = mintLog',
    replace: 'await new Promise<void>((resolve) => clock.setImmediate(resolve))\nconst commit = mintLog',
    expectedScenario: 'racing-mint',
  },
  {
    name: 'a mint is acknowledged before its sync',
    file: 'src/io/write-ahead-log-file.ts',
    find: 'await this.#output.sync() this.#hasUncommittedBytes = false',
    replace: 'this.#hasUncommittedBytes = false',
    expectedScenario: 'mint-survives-faults',
  },
  {
    name: 'the log appends without repair after a failed sync',
    file: 'src/io/write-ahead-log-file.ts',
    find: 'if (this.#hasUncommittedBytes) {',
    replace: 'if (false) {',
    expectedScenario: 'mint-survives-faults',
  },
  {
    name: 'compaction drops concurrently committed records',
    file: 'src/io/write-ahead-log.ts',
    find: 'await newFile.replaceLog(concurrentRecords)',
    replace: 'await newFile.replaceLog([])',
    expectedScenario: 'compaction-survives-faults',
  },
  {
    name: 'the directory entry of a compacted log is never synced',
    file: 'src/io/write-ahead-log-file.ts',
    find: 'if (!this.#isDirectorySynced) await this.syncDirectory()',
    replace: '',
    expectedScenario: 'compaction-survives-faults',
  },
  {
    name: 'a second revocation is acknowledged before the first is durable',
    file: 'src/gateway/storage/file/lease-store.ts',
    find: 'await mintLog.append([{ revoked: keyId }])',
    replace: 'if (wasLive) await mintLog.append([{ revoked: keyId }])',
    expectedScenario: 'mints-share-a-sync',
  },
  {
    name: 'attempts that are being committed do not count towards the limit',
    file: 'src/gateway/storage/file/lease-store.ts',
    find: 'table.attempts.size + pendingCommits.size',
    replace: 'table.attempts.size',
    expectedScenario: 'full-table-holds',
  },
  {
    name: 'governed repositories are matched without normalization',
    file: 'src/gateway/settings.ts',
    find: 'slugs.has(toSettingSlug(repo))',
    replace: 'slugs.has(repo)',
    expectedScenario: 'governed-repo-refuses-v1',
  },
] satisfies Mutant[]
