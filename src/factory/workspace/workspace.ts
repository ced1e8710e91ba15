import { catchNotFound } from '../../io/files.ts'
import { formatIsoTime } from '../../io/time.ts'
import type { PolicySet } from '../policy/schema.ts'
import { assessWorkspace, type WorkspaceState } from './assess.ts'
import { summarizeChanges } from './diff.ts'
import { type HistoryPage, type HistoryQuery, readHistoryPage, readPoliciesAtRevision } from './history.ts'
import { buildJournalIntent } from './journal.ts'
import type { MutationRequest } from './mutation.ts'
import { type MutationError, toStorageError } from './mutation-error.ts'
import { evaluateMutation, type MutationPreview } from './preview.ts'
import type { Snapshot } from './read.ts'
import type { PolicyDiff } from './record.ts'
import { applyRepair, type RepairAction } from './repair.ts'
import { createPolicySet } from './snapshot.ts'
import { openStore, type RecoveryOutcome, type WorkspacePorts } from './store.ts'
import { commitTransaction } from './transaction.ts'
import { buildVerification, type Verification } from './verification.ts'

export interface MutationResult {
  set: PolicySet
  prior_revision: number
  audit_seq: number
  diff: PolicyDiff
}

export interface RepairReport {
  recovery: RecoveryOutcome
  /** The problems found before the repair. */
  problems: MutationError[]
  /** Null if `problems` is empty. */
  mend: RepairAction | null
}

/**
 * The policy store of one repository, or of the host. Reuse the instance: it caches verification results. Reads reject on a disk error.
 */
export interface Workspace {
  repo: string
  /** Never rejects, takes no lock, and costs the same however long the history is. */
  read(): Promise<Snapshot>
  /** Takes no lock and writes nothing. */
  preview(request: MutationRequest): Promise<MutationPreview>
  /** Distinguish the results with `isMutationError`. A disk error is returned as `storage-unavailable`. */
  apply(request: MutationRequest, actor: string): Promise<MutationResult | MutationError>
  getHistory(query?: HistoryQuery): Promise<HistoryPage & Verification>
  verify(): Promise<Verification>
  /**
   * The problems of `verify`, for polling: it takes no lock, and reuses a clean result while the size and modification
   * time of every file are unchanged. A write never relies on it.
   */
  listProblems(): Promise<MutationError[]>
  /** Returns the committed `revision` from the audit log, or null. */
  getPolicySetAtRevision(revision: number): Promise<PolicySet | null>
  recover(): Promise<RecoveryOutcome>
  /** With `dryRun`, only reports. Throws a `Failure` if the mode that `adopt` selects is not possible. */
  repair(options: { actor: string; adopt?: boolean; dryRun?: boolean }): Promise<RepairReport>
}

/** `repo` is the canonical name, or `HOST_WORKSPACE`. No I/O occurs until a method is called. */
export function openWorkspace(options: { ports: WorkspacePorts; dataRoot: string; repo: string }): Workspace {
  const { ports, dataRoot, repo } = options
  const store = openStore(ports, dataRoot, repo)
  const { files } = store
  let cleanStatsKey = ''
  const buildMetadata = (actor: string) => ({ repo, actor, recorded_at: formatIsoTime(ports.clock.nowMs()) })

  async function previewMutation(observation: WorkspaceState, request: MutationRequest): Promise<MutationPreview> {
    const revision = request.kind === 'rollback' ? request.target_revision : null
    const target =
      typeof revision === 'number' ? await readPoliciesAtRevision(files, observation.audit, revision) : null
    return evaluateMutation(repo, observation, request, target)
  }

  async function commitMutation(
    observation: WorkspaceState,
    request: MutationRequest,
    actor: string,
  ): Promise<MutationResult | MutationError> {
    const { before, after, changes, refusal: mutationError } = await previewMutation(observation, request)
    if (mutationError) return mutationError
    const diff = summarizeChanges(changes)
    const target_revision = request.kind === 'rollback' ? (request.target_revision ?? null) : null
    const metadata = { ...buildMetadata(actor), kind: request.kind, target_revision }
    const intent = buildJournalIntent(metadata, before.set, after, diff, observation.audit.verifiedBytes)
    try {
      const audit_seq = await commitTransaction(files, observation.audit, intent, after)
      return { set: after, prior_revision: before.set.revision, audit_seq, diff }
    } catch (error) {
      return toStorageErrorOrThrow(
        error,
        `revision ${after.revision} may or may not be in force, so check the current revision before retrying`,
      )
    }
  }

  return {
    repo,
    read: store.readSnapshot,
    preview: async (request) => previewMutation(await store.readStateUnlocked(), request),
    apply: (request, actor) =>
      store
        .runWriteTransaction((observation) => commitMutation(observation, request, actor))
        .catch((error) => toStorageErrorOrThrow(error, 'nothing was changed')),
    verify: async () => buildVerification(await store.readConsistentState(), repo),

    async listProblems() {
      const { audit, snapshot, journal } = files.paths
      const stats = await Promise.all([audit, snapshot, journal].map((path) => catchNotFound(files.disk.stat(path))))
      const statsKey = JSON.stringify(stats)
      if (statsKey === cleanStatsKey) return []
      const state = await store.readStateUnlocked()
      // An open transaction explains a snapshot or a line that is ahead of the audit log.
      const { problems } = buildVerification(
        { ...state, writerActive: state.writerActive || typeof state.journal === 'object' },
        repo,
      )
      if (problems.length === 0 && !state.writerActive && state.journal === 'none') cleanStatsKey = statsKey
      return problems
    },

    async getHistory(query = {}) {
      const observation = await store.readConsistentState()
      return { ...(await readHistoryPage(files, observation.audit, query)), ...buildVerification(observation, repo) }
    },

    async getPolicySetAtRevision(revision) {
      const policies = await readPoliciesAtRevision(files, (await store.readStateUnlocked()).audit, revision)
      return policies && createPolicySet(revision, policies)
    },

    async recover() {
      if (!(await catchNotFound(files.disk.stat(files.paths.journal)))) return 'clean'
      return store.runWriteTransaction(async (_, outcome) => outcome)
    },

    async repair({ actor, adopt = false, dryRun = false }) {
      const repairWorkspace = async (observation: WorkspaceState, recovery: RecoveryOutcome): Promise<RepairReport> => {
        const { problems } = assessWorkspace(observation)
        const metadata = {
          ...buildMetadata(actor),
          kind: adopt ? ('adopt' as const) : ('restore' as const),
          target_revision: null,
        }
        return {
          recovery,
          problems,
          mend: problems.length > 0 ? await applyRepair(files, observation, metadata, dryRun) : null,
        }
      }
      if (!dryRun) return store.runWriteTransaction(repairWorkspace)
      const observation = await store.readConsistentState()
      return repairWorkspace(observation, observation.journal === 'none' ? 'clean' : 'still-open')
    },
  }
}

function toStorageErrorOrThrow(error: unknown, consequence: string): MutationError {
  const mutationError = toStorageError(error, consequence)
  if (!mutationError) throw error
  return mutationError
}
