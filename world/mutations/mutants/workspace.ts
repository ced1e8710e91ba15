import type { Mutant } from '../mutant.ts'

export default [
  {
    name: 'the snapshot is replaced before the intent is written',
    file: 'src/factory/workspace/transaction.ts',
    find: 'await replaceFile(disk, paths.journal, toCanonicalJson(intent)) await replaceFile(disk, paths.snapshot, snapshotText)',
    replace:
      'await replaceFile(disk, paths.snapshot, snapshotText); await replaceFile(disk, paths.journal, toCanonicalJson(intent))',
    expectedScenario: 'crash-anywhere-in-an-edit',
  },
  {
    name: 'a record is acknowledged before it is synced',
    file: 'src/factory/workspace/transaction.ts',
    find: 'await writeAll(file, line) await file.sync()',
    replace: 'await writeAll(file, line)',
    expectedScenario: 'crash-anywhere-in-an-edit',
  },
  {
    name: 'recovery records a snapshot that is not yet durable',
    file: 'src/factory/workspace/transaction.ts',
    find: 'file.sync())) await disk.syncDirectory(paths.directory)',
    replace: 'file.sync()))',
    expectedScenario: 'crash-inside-recovery',
  },
  {
    name: 'recovery does not rewrite a record whose sync failed',
    file: 'src/factory/workspace/transaction.ts',
    find: 'await replaceTail(file, audit.verifiedBytes - line.length, line)',
    replace: 'await file.sync()',
    expectedScenario: 'disk-error-anywhere-in-an-edit',
  },
  {
    name: 'an aborted record is accepted as the record of its retry',
    file: 'src/factory/workspace/assess.ts',
    find: 'if (head?.outcome !== outcome)',
    replace: 'if (!head)',
    expectedScenario: 'recovery-trusts-only-evidence',
  },
  {
    name: 'the verified audit prefix is checked by length only',
    file: 'src/factory/workspace/audit-scan.ts',
    find: "prefix?.copy().digest('hex') === previous.digest",
    replace: 'prefix !== null',
    expectedScenario: 'running-factory-notices-tampering',
  },
  {
    name: 'a reader reads the snapshot before the audit log',
    file: 'src/factory/workspace/read.ts',
    find: "const commit = (await catchNotFound(withFile(disk, paths.audit, 'read', findLastCommit))) ?? 'none' const bytes = await readBytes(disk, paths.snapshot)",
    replace:
      "const bytes = await readBytes(disk, paths.snapshot); const commit = (await catchNotFound(withFile(disk, paths.audit, 'read', findLastCommit))) ?? 'none'",
    expectedScenario: 'readers-during-writes',
  },
  {
    name: 'a deleted snapshot is read as an empty policy set',
    file: 'src/factory/workspace/read.ts',
    find: "if (!parsed) return commit === 'none' ?",
    replace: 'if (!parsed) return commit ?',
    expectedScenario: 'damage-is-named-and-mended',
  },
  {
    name: 'the canary setting is changed without the operator token',
    file: 'src/factory/api/request.ts',
    find: 'const presentedToken = parseBearerToken(',
    replace: "if (context.incoming.method === 'PUT') return; const presentedToken = parseBearerToken(",
    expectedScenario: 'write-gate',
  },
] satisfies Mutant[]
