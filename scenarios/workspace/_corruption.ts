import { routingPolicySchema } from '../../src/factory/policy/schema.ts'
import { buildPinPolicy } from '../../world/index.ts'
import type { WorkspaceFixture } from './_fixture.ts'
import { generateHistory } from './_history.ts'

const generateValidHistory = (repo: string) => [
  ...generateHistory(repo, 3, (revision) => [routingPolicySchema.parse(buildPinPolicy('main', `glm-${revision}`))]),
]

interface Corruption {
  applyCorruption(fixture: WorkspaceFixture): void
  code: 'snapshot-corrupt' | 'audit-chain-broken' | 'journal-unreadable'
  /** The file that a repair must back up. */
  corruptFile?: 'snapshot' | 'audit' | 'journal'
  /** The model that policy `main` maps to after a repair without `--adopt`. Defaults to `glm-3`. */
  restoredModel?: string
  /** Set if the repair requires `--adopt`: the model that policy `main` then maps to. */
  adoptedModel?: string
  /** The highest revision that has been active. Defaults to 3. */
  highestRevision?: number
  brokenAtSeq?: number
}

const createFileEditor =
  (file: 'snapshot' | 'audit', transformText: (text: string) => string) =>
  ({ files, paths }: WorkspaceFixture) =>
    files.write(paths[file], transformText(files.read(paths[file]) ?? ''))

const keepAuditLines = (...lineIndexes: number[]) =>
  createFileEditor('audit', (text) => lineIndexes.map((index) => `${text.split('\n')[index]}\n`).join(''))

const SNAPSHOT_CORRUPTION = { code: 'snapshot-corrupt', corruptFile: 'snapshot' } as const
const AUDIT_CORRUPTION = { code: 'audit-chain-broken', corruptFile: 'audit' } as const

/** Corruptions of a workspace that has three revisions, keyed by case label. */
export const CORRUPTIONS = {
  'snapshot deleted': { code: 'snapshot-corrupt', applyCorruption: ({ files, paths }) => files.remove(paths.snapshot) },
  'snapshot cut short': {
    ...SNAPSHOT_CORRUPTION,
    applyCorruption: createFileEditor('snapshot', (text) => text.slice(0, 200)),
  },
  'snapshot edited by hand': {
    ...SNAPSHOT_CORRUPTION,
    applyCorruption: createFileEditor(
      'snapshot',
      (text) => `\ufeff${text.replace('glm-3', 'glm-7').replaceAll('\n', '\r\n')}`,
    ),
    adoptedModel: 'glm-7',
  },
  'snapshot from a backup': {
    ...SNAPSHOT_CORRUPTION,
    applyCorruption: (fixture) => fixture.overwriteSnapshot(2, [buildPinPolicy('main', 'glm-2')]),
  },
  'snapshot swapped': {
    ...SNAPSHOT_CORRUPTION,
    applyCorruption: (fixture) => fixture.overwriteSnapshot(3, [buildPinPolicy('main', 'glm-7')]),
  },
  'snapshot ahead': {
    code: 'audit-chain-broken',
    corruptFile: 'snapshot',
    applyCorruption: (fixture) => fixture.overwriteSnapshot(8, [buildPinPolicy('main', 'glm-8')]),
    highestRevision: 8,
    brokenAtSeq: 3,
  },
  'record altered': {
    ...AUDIT_CORRUPTION,
    applyCorruption: createFileEditor('audit', (text) => text.replace('glm-2', 'glm-7')),
    brokenAtSeq: 1,
  },
  'record removed': { ...AUDIT_CORRUPTION, applyCorruption: keepAuditLines(0, 2), brokenAtSeq: 1 },
  'last record altered': {
    ...AUDIT_CORRUPTION,
    applyCorruption: createFileEditor('audit', (text) => text.replace('glm-3', 'glm-7')),
    brokenAtSeq: 2,
  },
  'last record cut short': {
    ...AUDIT_CORRUPTION,
    applyCorruption: createFileEditor('audit', (text) => text.slice(0, -40)),
    brokenAtSeq: 2,
  },
  'last record dropped': {
    code: 'audit-chain-broken',
    corruptFile: 'snapshot',
    applyCorruption: keepAuditLines(0, 1),
    restoredModel: 'glm-2',
    brokenAtSeq: 2,
  },
  'unfinished line': {
    ...AUDIT_CORRUPTION,
    applyCorruption: createFileEditor('audit', (text) => `${text}{"payload":{"act`),
    brokenAtSeq: 3,
  },
  'history deleted': {
    code: 'audit-chain-broken',
    applyCorruption: ({ files, paths }) => files.remove(paths.audit),
    adoptedModel: 'glm-3',
    brokenAtSeq: 0,
  },
  'journal garbled': {
    code: 'journal-unreadable',
    corruptFile: 'journal',
    applyCorruption: ({ files, paths }) => files.write(paths.journal, '{"mutation_id": "mut_'),
  },
} satisfies Record<string, Corruption>

export function corruptWorkspace(fixture: WorkspaceFixture, name: keyof typeof CORRUPTIONS) {
  const corruption: Corruption = CORRUPTIONS[name]
  const history = generateValidHistory(fixture.repo)
  fixture.files.write(fixture.paths.audit, history.map(({ line }) => line).join(''))
  fixture.files.write(fixture.paths.snapshot, history.at(-1)?.snapshot ?? '')
  corruption.applyCorruption(fixture)
  const corruptText = corruption.corruptFile && fixture.files.read(fixture.paths[corruption.corruptFile])
  const { highestRevision = 3, adoptedModel, restoredModel = 'glm-3' } = corruption
  const readBackups = () => fixture.readAllFiles().flatMap(([path, text]) => (path.includes('.damaged-') ? [text] : []))
  return {
    ...corruption,
    highestRevision,
    adopt: adoptedModel !== undefined,
    expectedModel: adoptedModel ?? restoredModel,
    hasBackup: () => !corruptText || readBackups().includes(corruptText),
  }
}
