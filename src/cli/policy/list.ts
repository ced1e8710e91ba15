import { redactResponse } from '../../factory/api/policy-set-cache.ts'
import { summarizeAction, summarizeMatch } from '../../factory/policy/format.ts'
import { createRepositoryFilter } from '../../factory/policy/match.ts'
import { describeIssue } from '../../factory/policy/messages.ts'
import { getPolicyIndex } from '../../factory/policy/rank.ts'
import { validatePolicies } from '../../factory/policy/validate.ts'
import { HOST_WORKSPACE } from '../../factory/workspace/paths.ts'
import { isEditable } from '../../factory/workspace/plan.ts'
import { formatPlural } from '../../protocol/format.ts'
import { redactValue } from '../../protocol/secrets.ts'
import { formatTable, printJson, printToStderr, printToStdout } from '../output.ts'
import { formatHeadline, openTarget, type ReadFlags, readWorkspaceView, type Target, toFailure } from './target.ts'

export async function listPolicies(flags: ReadFlags): Promise<void> {
  const target = await openTarget(flags)
  const repo = target.workspace.repo
  const { state, set, corruptionError } = await readWorkspaceView(target, flags.revision)
  if (corruptionError) throw toFailure(corruptionError)
  const policies = redactResponse(set, set.policies)
  const issues = redactValue(validatePolicies(set.policies))
  if (flags.json) {
    const editable_policy_ids = policies.filter((policy) => isEditable(policy, repo)).map(({ id }) => id)
    return printJson({ repo, state, ...set, policies, editable_policy_ids, issues })
  }

  printToStdout(formatHeadline(target, set), '')
  const hostNote = await describeHostPolicies(target)
  if (policies.length === 0)
    return printToStdout(
      `There are no policies. Add one with \`hfroute policy apply ${target.repo ? '' : '--host '}FILE\`.`,
      hostNote,
    )
  const rows = getPolicyIndex(policies).inRankOrder.map(({ policy, id, level, priority }) => [
    id,
    `${policy.enabled ? 'enabled' : 'disabled'}${policy.guardrail ? ', guardrail' : ''}${isEditable(policy, repo) ? '' : ', inherited'}`,
    level,
    priority,
    `${summarizeMatch(policy, !target.repo)}: ${summarizeAction(policy)}`,
  ])
  printToStdout(formatTable([['ID', 'STATE', 'LEVEL', 'PRIORITY', 'SUMMARY'], ...rows]), hostNote)
  printToStderr(issues.map((issue) => `warning: ${describeIssue(issue)}`))
}

async function describeHostPolicies({ repo, readSnapshot }: Target): Promise<string[]> {
  if (!repo) return []
  const { state, set } = await readSnapshot(HOST_WORKSPACE)
  if (state === 'corrupt') return ['', 'The host policies are damaged; run `hfroute policy repair --host`.']
  const matchCount = set.policies.filter(createRepositoryFilter(repo.name, repo.gateway_repo_class)).length
  if (matchCount === 0) return []
  return [
    '',
    `${formatPlural(matchCount, 'host policy also applies', 'host policies also apply')}; see \`hfroute policy list --host\`.`,
  ]
}
