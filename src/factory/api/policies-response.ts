import { createRepositoryFilter } from '../policy/match.ts'
import { listAccounts } from '../policy/scope.ts'
import type { RepoSettings } from '../settings/settings.ts'
import { createMutationError, toStorageError } from '../workspace/mutation-error.ts'
import { HOST_WORKSPACE } from '../workspace/paths.ts'
import { isEditable } from '../workspace/plan.ts'
import type { Snapshot } from '../workspace/read.ts'
import type { Workspace } from '../workspace/workspace.ts'
import { wrapMutationError } from './errors.ts'
import { getPolicyIssues, redactResponse } from './policy-set-cache.ts'
import { type FactoryContext, parseIntegerParameter, type RequestContext } from './request.ts'
import type { AggregateResponse, PoliciesResponse, RepoSummary } from './wire.ts'
import { getWriteGate } from './write-gate.ts'

/** `repo` is null for the host workspace. */
export async function buildPoliciesResponse(
  factory: FactoryContext,
  context: RequestContext,
  repo: RepoSettings | null,
): Promise<PoliciesResponse> {
  const workspace = factory.getWorkspace(repo)
  const revision = parseIntegerParameter(context, 'revision', 0)
  const snapshot = revision === undefined ? await workspace.read() : await readRevision(workspace, revision)
  const { set, state } = snapshot
  const write_gate = getWriteGate(factory.accessConfig, context.settings, repo)
  return redactResponse(set, {
    scope: repo ? 'repo' : 'host',
    repo: workspace.repo,
    state,
    problem: snapshot.state === 'corrupt' ? snapshot.problem : null,
    revision: set.revision,
    content_hash: set.content_hash,
    policies: set.policies,
    editable_policy_ids: set.policies.filter((policy) => isEditable(policy, workspace.repo)).map(({ id }) => id),
    issues: getPolicyIssues(set),
    problems: await listProblems(workspace),
    host: repo && (await readHostPolicies(factory, repo)),
    accounts: listAccounts(context.settings).map(({ account_id, provider_binding, configured }) => ({
      account_id,
      provider: provider_binding,
      configured,
    })),
    write_gate,
    editable: write_gate === 'enabled' && revision === undefined,
  })
}

async function readRevision(workspace: Workspace, revision: number): Promise<Snapshot> {
  const set = await workspace.getPolicySetAtRevision(revision)
  if (set) return { state: 'ok', set, recorded: true }
  throw wrapMutationError(
    createMutationError('unknown-revision', `the history has no revision ${revision}`, {
      hint: 'the audit route lists the revisions',
    }),
  )
}

async function readHostPolicies(
  { readSnapshot }: FactoryContext,
  repo: RepoSettings,
): Promise<PoliciesResponse['host']> {
  const { state, set } = await readSnapshot(HOST_WORKSPACE)
  const policies = set.policies.filter(createRepositoryFilter(repo.name, repo.gateway_repo_class))
  return redactResponse(set, { state, revision: set.revision, policies })
}

const listProblems = (workspace: Workspace): Promise<PoliciesResponse['problems']> =>
  workspace.listProblems().catch((error: unknown) => {
    const storageError = toStorageError(error, 'the history cannot be verified')
    return storageError ? [storageError] : Promise.reject(error)
  })

export async function buildAggregateResponse(
  factory: FactoryContext,
  { settings }: RequestContext,
): Promise<AggregateResponse> {
  const summarizeWorkspace = async (repo: RepoSettings | null): Promise<RepoSummary> => {
    const workspace = factory.getWorkspace(repo)
    const { state, set } = await workspace.read()
    const problems = await listProblems(workspace)
    return {
      repo: workspace.repo,
      slug: repo?.slug ?? HOST_WORKSPACE,
      state,
      revision: set.revision,
      policy_count: set.policies.length,
      editable_count: set.policies.filter((policy) => isEditable(policy, workspace.repo)).length,
      issue_count: getPolicyIssues(set).length,
      ...(problems.length > 0 && { problems }),
    }
  }
  const repos = await Promise.all(Object.values(settings.repos).map(summarizeWorkspace))
  return {
    scope: 'aggregate',
    editable: false,
    write_gate: getWriteGate(factory.accessConfig, settings),
    repos,
    host: await summarizeWorkspace(null),
  }
}
