import { createReadStream } from 'node:fs'
import { isDeepStrictEqual } from 'node:util'
import { type ParsedPolicy, parsePolicyFile } from '../../factory/policy/file.ts'
import type { RoutingPolicy } from '../../factory/policy/schema.ts'
import { findRepository } from '../../factory/settings/settings.ts'
import { MAX_SET_BYTES } from '../../factory/workspace/mutation.ts'
import { createMutationError, type MutationError } from '../../factory/workspace/mutation-error.ts'
import { isEditable } from '../../factory/workspace/plan.ts'
import { decodeText } from '../../io/document/document.ts'
import { Failure, getErrorCode } from '../../protocol/failure.ts'
import { redactValue } from '../../protocol/secrets.ts'
import { openTarget, type PolicyFlags } from './target.ts'
import { type Edit, type Proposal, submitEdit, type WriteFlags } from './write.ts'

export type FileFlags = PolicyFlags & { retarget?: boolean }

/** Saves the new and changed policies in `file` as one revision. Omitted and unchanged policies are not modified. */
export async function applyPolicyFile(file: string, flags: WriteFlags & FileFlags): Promise<void> {
  const { target, proposal } = await readProposal(await readPolicyFile(file), flags)
  await submitEdit(target, flags, proposal)
}

export async function readPolicyFile(file: string): Promise<ParsedPolicy[]> {
  const name = file === '-' ? 'stdin' : file
  return parsePolicyFile(name, decodeText(name, await readInput(file, name)))
}

/** Opens the workspace that `flags` or `filePolicies` select, and builds the edit that saves `filePolicies` there. */
export async function readProposal(filePolicies: ParsedPolicy[], flags: FileFlags) {
  const singleRepoPolicies = filePolicies.map(({ policy }) => policy).filter(({ match }) => match.repo_ids.length === 1)
  const [firstRepo, ...otherRepos] = new Set(singleRepoPolicies.flatMap(({ match }) => match.repo_ids))
  const isForOneRepo = singleRepoPolicies.length > 0 && otherRepos.length === 0
  const target = await openTarget(flags, isForOneRepo && !flags.retarget ? firstRepo : undefined).catch((error) => {
    if (isForOneRepo || !(error instanceof Failure) || !error.hint.startsWith('add --repo')) throw error
    throw new Failure(
      'usage',
      `${error.message}, and the file is not for one of them`,
      `add --host for host policies, or ${error.hint}`,
    )
  })
  const repo = target.workspace.repo
  // The parser keeps a `.git` suffix, because a listed name may end in one.
  const toListedName = (name: string) => (name.endsWith('.git') && findRepository(target.settings, name)?.name) || name
  for (const { policy } of filePolicies) policy.match.repo_ids = policy.match.repo_ids.map(toListedName)
  if (flags.retarget) for (const { match } of singleRepoPolicies) match.repo_ids = [repo]

  const { set } = await target.workspace.read()
  const storedPolicies = new Map(set.policies.map((policy) => [policy.id, policy]))
  // `hfroute policy show` redacts its output, so a policy equal to the redacted stored one counts as unchanged.
  const changedPolicies = filePolicies.filter(({ policy }) => {
    const storedPolicy = storedPolicies.get(policy.id)
    return !isDeepStrictEqual(policy, storedPolicy) && !isDeepStrictEqual(policy, redactValue(storedPolicy))
  })
  const policies = changedPolicies.map(({ policy }) => policy)
  const [firstPolicy] = policies
  const edit: Edit =
    firstPolicy && policies.length === 1
      ? { kind: storedPolicies.has(firstPolicy.id) ? 'update' : 'create', policy: firstPolicy }
      : { kind: 'apply', policies }

  const proposal: Proposal = {
    edit,
    baseRevision: set.revision,
    getSourceLocation: (id, path) =>
      changedPolicies.find(({ policy }) => policy.id === id)?.document.getSourceLocation(path),
    mapError(originalError) {
      if (originalError.code === 'malformed-mutation' && policies.length === 0) return null
      return (
        (originalError.code === 'out-of-scope' && findScopeError(changedPolicies, storedPolicies, repo)) ||
        originalError
      )
    },
  }
  return { target, proposal }
}

async function readInput(file: string, name: string): Promise<Buffer> {
  const chunks: Buffer[] = []
  let sizeBytes = 0
  try {
    for await (const chunk of file === '-' ? process.stdin : createReadStream(file)) {
      sizeBytes += chunk.length
      if (sizeBytes > MAX_SET_BYTES) break
      chunks.push(chunk)
    }
  } catch (error) {
    throw new Failure(
      'usage',
      `${name} cannot be read (${getErrorCode(error)})`,
      'give a YAML or JSON file, or - for stdin',
    )
  }
  if (sizeBytes <= MAX_SET_BYTES) return Buffer.concat(chunks)
  throw new Failure('refused', `${name} is over ${MAX_SET_BYTES / 2 ** 20} MB`, 'split it into several files')
}

function findScopeError(
  changedPolicies: ParsedPolicy[],
  storedPolicies: Map<string, RoutingPolicy>,
  repo: string,
): MutationError | null {
  for (const { policy, document } of changedPolicies) {
    const { id, match } = policy
    const createScopeError = (path: string[], reason: string, hint?: string) =>
      createMutationError(
        'out-of-scope',
        `${document.getSourceLocation(path)}: ${path.join('.')} ${reason}`,
        hint ? { hint } : {},
      )
    const storedPolicy = storedPolicies.get(id)
    if (storedPolicy && !isEditable(storedPolicy, repo))
      return createScopeError(['id'], `${id} is an inherited policy, which is read-only here`)
    if (policy.system_safety) return createScopeError(['system_safety'], 'cannot be set for one repository')
    if (match.repo_classes.length > 0)
      return createScopeError(['match', 'repo_classes'], 'cannot be set for one repository')
    if (isEditable(policy, repo)) continue
    const hint = `write repo_ids: [${repo}] under match, or add ${match.repo_ids.length === 1 ? '--retarget' : '--host'}`
    return createScopeError(['match', 'repo_ids'], `must name ${repo} and no other repository`, hint)
  }
  return null
}
