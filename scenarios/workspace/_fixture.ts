import assert from 'node:assert/strict'
import { type PolicyInput, routingPolicySchema } from '../../src/factory/policy/schema.ts'
import { mutationSchema } from '../../src/factory/workspace/mutation.ts'
import { isMutationError } from '../../src/factory/workspace/mutation-error.ts'
import { HOST_WORKSPACE } from '../../src/factory/workspace/paths.ts'
import { createPolicySet, serializeSnapshot } from '../../src/factory/workspace/snapshot.ts'
import { openWorkspace, type Workspace } from '../../src/factory/workspace/workspace.ts'
import { computeTaggedHash, toCanonicalJson } from '../../src/protocol/canonical.ts'
import { buildPinPolicy, DATA_ROOT, type DiskOperation, REPO, type SimFactory, type World } from '../../world/index.ts'

export const POLICIES_PATH = '/api/gateway/policies'

/** A dummy value in the format of a GitHub token. */
export const FAKE_GITHUB_TOKEN = `ghp_${'x'.repeat(30)}`

export const matchDiskOperation =
  (call: DiskOperation['call'], pathSuffix: string) =>
  (operation: DiskOperation): boolean =>
    operation.call === call && operation.path.endsWith(pathSuffix)

export type WorkspaceFixture = ReturnType<typeof createWorkspaceFixture>

/**
 * Gives access to the workspace library on `factory.host`, with a new process for each call, and to the workspace's raw
 * files.
 */
export function createWorkspaceFixture(factory: SimFactory, repo = REPO) {
  const { host } = factory
  const { files } = host
  const paths = factory.getPaths(repo)
  const withWorkspace = <Result>(callback: (workspace: Workspace) => Promise<Result>) =>
    host.run((ports) => callback(openWorkspace({ ports, dataRoot: DATA_ROOT, repo })))
  const readSnapshot = () => JSON.parse(files.read(paths.snapshot) ?? '{"revision":0,"policies":[]}')

  /** Applies `mutation`. Unless it has its own `expected_revision`, the revision on disk is used. */
  const applyMutation = (mutation: object, expected_revision = readSnapshot().revision) =>
    withWorkspace((workspace) => workspace.apply(mutationSchema.parse({ expected_revision, ...mutation }), 'alice'))

  async function saveMutation(mutation: object): Promise<number> {
    const result = await applyMutation(mutation)
    assert(!isMutationError(result), JSON.stringify(result))
    return result.set.revision
  }

  return {
    repo,
    /** Returns the path and query of a policy route, such as `/audit`, for this workspace. */
    getRoutePath: (route = '') => `${POLICIES_PATH}${route}?${repo === HOST_WORKSPACE ? 'scope=host' : `repo=${repo}`}`,
    host,
    files,
    paths,
    withWorkspace,
    readSnapshot,
    applyMutation,
    saveMutation,
    runRecovery: () => withWorkspace((workspace) => workspace.recover()),
    runRepair: (adopt = false) => withWorkspace((workspace) => workspace.repair({ actor: 'alice', adopt })),
    /** Returns each audit record as `<outcome> <new_revision>`. */
    listAuditRecords: () => factory.audit(repo).map(({ outcome, new_revision }) => `${outcome} ${new_revision}`),
    /** Returns every file except the lock file, whose creation does not count as a modification. */
    readAllFiles: () => Object.entries(files.readAll(DATA_ROOT)).filter(([path]) => path !== paths.lock),

    /** Saves `revisionCount` revisions. Revision N maps policy `main` to `glm-N`. */
    async createRevisions(revisionCount: number): Promise<void> {
      for (let revision = 1; revision <= revisionCount; revision += 1)
        await saveMutation({
          kind: revision === 1 ? 'create' : 'update',
          policy: buildPinPolicy('main', `glm-${revision}`),
        })
    },

    /** Writes a snapshot of `policies` at `revision` with a valid content hash, bypassing the workspace library. */
    overwriteSnapshot(revision: number, policies: object[]): void {
      const parsed = policies.map((policy) => routingPolicySchema.parse(policy))
      files.write(paths.snapshot, serializeSnapshot(createPolicySet(revision, parsed)))
    },

    /**
     * Verifies the workspace from its files alone, using the documented hash algorithm. Returns the committed
     * revisions.
     */
    assertConsistent(): number[] {
      assert(!files.exists(paths.journal), 'a transaction is still open')
      assert.match(files.read(paths.audit) || '\n', /\n$/, 'the audit log ends in an incomplete line')
      let previousHash = `sha256:${'0'.repeat(64)}`
      for (const [seq, { payload, record_hash }] of files.readRows(paths.audit).entries()) {
        previousHash = computeTaggedHash(`${seq}|${previousHash}|${computeTaggedHash(toCanonicalJson(payload))}`)
        assert.equal(record_hash, previousHash, `audit record ${seq} has an incorrect record_hash`)
      }
      const committed = factory.audit(repo).filter(({ outcome }) => outcome === 'committed')
      const revisions: number[] = committed.map(({ new_revision }) => new_revision)
      assert.deepEqual(
        revisions,
        [...new Set(revisions)].sort((left, right) => left - right),
        'committed revisions must be unique and ascending',
      )
      assert.equal(revisions.at(-1) ?? 0, readSnapshot().revision, 'the snapshot is not the last committed revision')
      assert.equal(committed.at(-1)?.new_content_hash, readSnapshot().content_hash)
      return revisions
    },
  }
}

/** Returns a fixture for a repository's workspace or the host's. A sweep enumerates both. */
export const chooseWorkspaceFixture = ({ factory, choose }: Pick<World, 'factory' | 'choose'>): WorkspaceFixture =>
  createWorkspaceFixture(factory, choose.each('workspace', [REPO, HOST_WORKSPACE]))

/** Returns the model that policy `main` maps to. */
export const getMainPolicyModel = ({ policies }: { policies: ReadonlyArray<PolicyInput> }): string | undefined =>
  policies.find(({ id }) => id === 'main')?.action?.requirement_map?.[0]?.effective_model

/** One mutation of each kind, as `[number of prior revisions, mutation]`. */
export const MUTATIONS = {
  'first create': [0, { kind: 'create', policy: buildPinPolicy('main', 'glm-9') }],
  create: [1, { kind: 'create', policy: buildPinPolicy('planner', 'glm-9', { roles: ['planner'] }) }],
  update: [1, { kind: 'update', policy: buildPinPolicy('main', 'glm-9') }],
  disable: [1, { kind: 'disable', policy_id: 'main' }],
  rollback: [2, { kind: 'rollback', target_revision: 1 }],
} as const

export const getTypedKeys = <Table extends object>(table: Table) => Object.keys(table) as Array<keyof Table>

export const createRange = (last: number): number[] => Array.from({ length: last }, (_, index) => index + 1)
