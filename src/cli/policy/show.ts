import { redactResponse } from '../../factory/api/policy-set-cache.ts'
import { formatPolicy } from '../../factory/policy/file.ts'
import { isEditable } from '../../factory/workspace/plan.ts'
import { printJson, printToStdout } from '../output.ts'
import { createPolicyNotFoundError, openTarget, type ReadFlags, readWorkspaceView, toFailure } from './target.ts'

export async function showPolicies(ids: string[], flags: ReadFlags): Promise<void> {
  const target = await openTarget(flags)
  const repo = target.workspace.repo
  const { set, corruptionError } = await readWorkspaceView(target, flags.revision)
  if (corruptionError) throw toFailure(corruptionError)
  const missingId = ids.find((id) => !set.policies.some((policy) => policy.id === id))
  if (missingId !== undefined) throw toFailure(createPolicyNotFoundError(missingId, set.policies))
  const policies = redactResponse(
    set,
    set.policies.filter(({ id }) => ids.length === 0 || ids.includes(id)),
  )
  if (flags.json) return printJson(ids.length === 1 ? policies[0] : policies)

  printToStdout(`# ${repo} at revision ${set.revision}`, policies.length === 0 ? ['[]'] : [])
  for (const [index, policy] of policies.entries())
    printToStdout(
      index > 0 ? ['---'] : [],
      isEditable(policy, repo) ? [] : ['# inherited: read-only here'],
      formatPolicy(policy).trimEnd().split('\n'),
    )
}
