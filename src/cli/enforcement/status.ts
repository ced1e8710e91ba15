import { getOperatorId } from '../../factory/api/write-gate.ts'
import { type CanaryStatus, getCanaryStatus } from '../../factory/enforcement/canary-status.ts'
import { changeEnforcement, type EnforcementRequest } from '../../factory/operations/change-enforcement.ts'
import { formatList } from '../../factory/policy/format.ts'
import { nodePorts } from '../../node/ports.ts'
import { Failure } from '../../protocol/failure.ts'
import { resolveDataRoot } from '../options.ts'
import { formatTable, printJson, printToStderr, printToStdout } from '../output.ts'

export interface EnforcementFlags {
  dataRoot?: string
  json?: boolean
}

export const createContext = (flags: EnforcementFlags) => ({
  dataRoot: resolveDataRoot(flags),
  env: process.env,
  ports: nodePorts(),
})

/** Applies `request.change` as the operator of this shell, and warns if it has no audit record. */
export async function submitChange(
  flags: EnforcementFlags,
  request: Pick<EnforcementRequest, 'change' | 'expectedRevisions'>,
) {
  const result = await changeEnforcement(createContext(flags), {
    ...request,
    actor: getOperatorId(process.env),
    source: 'cli',
  })
  if (result.auditProblem)
    printToStderr(`warning: the change is in effect, but was not audited: ${result.auditProblem}`)
  return result
}

/** Reads the status after a change and prints its problems. Returns null if another key of the settings is invalid. */
export async function reportStatusAfterChange(flags: EnforcementFlags): Promise<CanaryStatus | null> {
  try {
    const status = await getCanaryStatus(createContext(flags))
    printProblems(status)
    return status
  } catch (error) {
    if (!(error instanceof Failure)) throw error
    printToStderr(`warning: spawns are still refused: ${error.message}`, `hint: ${error.hint}`)
    return null
  }
}

/** After switching off, warns that the gateway may still govern a repository, if it could not be queried. */
export function warnIfGatewayUnknown(
  status: CanaryStatus | null,
  subject = 'a repository that is no longer enforced',
): void {
  if (!status || status.gateway.governed_repos) return
  printToStderr(
    `note: the gateway could not be queried; if GATEWAY_GOVERNED_REPOS lists ${subject}, its gateway spawns are refused`,
  )
}

export const formatPatterns = (patterns: string[]): string =>
  patterns.includes('*') ? 'every repository' : formatList(patterns)

function printProblems({ problems }: CanaryStatus): void {
  for (const { message, cure: hint } of problems) printToStderr(`warning: ${message}`, `hint: ${hint}`)
}

export async function showStatus(flags: EnforcementFlags): Promise<void> {
  const status = await getCanaryStatus(createContext(flags))
  if (flags.json) return printJson(status)
  const formatGoverned = (value: boolean | null) => (value === null ? 'unknown' : value ? 'governs' : 'off')
  printToStdout(
    status.armed_repo ? `The canary is armed for ${status.armed_repo}.` : 'The canary is disarmed.',
    status.enforced_repos.length > 0 ? [`Enforcement is enabled for ${formatPatterns(status.enforced_repos)}.`] : [],
    '',
    formatTable([
      ['REPOSITORY', 'FACTORY', 'GATEWAY', 'STATE'],
      ...status.repos.map(({ repo, mode, governed, state }) => [
        repo,
        mode === 'canary' ? 'armed' : mode,
        formatGoverned(governed),
        state,
      ]),
    ]),
  )
  if (!status.gateway.governed_repos)
    printToStdout('', `The gateway could not be queried (${status.gateway.source_state}); see \`hfroute doctor\`.`)
  printProblems(status)
}
