import { buildPinPolicy } from '../../../world/actors/requests.ts'
import type { CanaryResponse, MutationResponse, PreviewResponse, RelayResponses } from '../../factory/api/wire.ts'
import { receiptLine, SpawnRefused } from '../../index.ts'
import type { BudgetWriteResponse } from '../../protocol/budget.ts'
import { describeBudgetLimits } from '../../protocol/budget-format.ts'
import { printToStdout } from '../output.ts'
import { formatSpendTable } from '../spend-format.ts'
import { AGENT_ARGV, type DemoEnvironment, REPO } from './environment.ts'

const printIndented = (...lines: string[]) => printToStdout(...lines.map((line) => `   ${line}`))

/**
 * Runs each step of the workflow once. The lines under each heading come from real server responses and agent output.
 */
export async function runWalkthrough({ callApi, factory }: DemoEnvironment): Promise<void> {
  let stepCount = 0
  const printStep = (title: string) => printToStdout('', `${++stepCount}. ${title}`)
  async function spawnAgent(flags: string[] = [], maxCostUsd?: number): Promise<void> {
    try {
      const result = await factory.run({ repo: REPO, role: 'implementer', argv: [...AGENT_ARGV, ...flags], maxCostUsd })
      if (result.exitCode !== 0) throw new Error(`the demo's agent failed: ${result.stderr}`)
      const outputLines = result.stdout.trim().split('\n')
      printIndented(...outputLines.map((line) => `agent: ${line}`), `receipt: ${receiptLine(result)}`)
    } catch (error) {
      if (!(error instanceof SpawnRefused)) throw error
      printIndented(error.message, `hint: ${error.hint}`)
    }
  }

  printStep('Preview a policy: implementers go to z.ai')
  const policy = buildPinPolicy('implementers-on-zai', 'glm-5.3', { roles: ['implementer'] })
  const mutation = { kind: 'create', expected_revision: 0, policy }
  const { cells } = await callApi<PreviewResponse>('POST', `policies/preview?repo=${REPO}`, mutation)
  for (const { changed, before, after } of cells) {
    if (!changed || !before || !after) continue
    printIndented(
      `${after.role}, ${after.request_face}: ${before.state} → ${after.effective_model} on ${after.account_id}`,
    )
  }

  printStep('Save it. Policy alone moves nothing')
  const saved = await callApi<MutationResponse>('POST', `policies/mutations?repo=${REPO}`, mutation)
  printIndented(`revision ${saved.revision} by ${saved.actor}, record ${saved.audit_seq} of the audit chain`)
  await spawnAgent()

  printStep('Arm the canary. The same spawn now follows the policy')
  await callApi('PUT', 'canary', { repo: REPO })
  await spawnAgent()

  printStep('Its key is bound to that model: the gateway refuses any other')
  await spawnAgent(['--also', 'claude-opus-4-8'])

  printStep('A spawn that the policy cannot serve is refused before any key exists')
  await spawnAgent(['--model', 'opus'])

  printStep('An agent that loops forever is stopped by its cap: hfroute run --max-cost 1')
  await spawnAgent(['--loop'], 1)

  printStep('The ledger has every request')
  const spend = await callApi<RelayResponses['spend']>('GET', 'spend?by=model')
  if (!spend.available) throw new Error(spend.detail)
  printIndented(...formatSpendTable(spend.data))

  printStep('Disarm. One move puts the old route back, and the policy stays')
  await callApi('PUT', 'canary', { repo: null })
  await spawnAgent()

  printStep('Enforce policy in every repository, and give each a weekly budget')
  const { repos } = await callApi<CanaryResponse>('POST', 'enforcement', { action: 'enable', repos: 'all' })
  printIndented(...repos.map(({ repo, mode }) => `${repo}: ${mode}`))
  const weeklyLimit = { limit_usd: 150, period: 'week', per: 'repo' }
  const { budget } = await callApi<BudgetWriteResponse>('PUT', 'budgets/each-repo-weekly', weeklyLimit)
  if (budget) printIndented(`${budget.id}: ${describeBudgetLimits(budget)}`)
  await spawnAgent()
}
