import { catchNotFound } from '../../io/files.ts'
import type { Disk, Ports } from '../../ports.ts'
import { getErrorCode } from '../../protocol/failure.ts'
import { getEnforcementAuditPath } from '../enforcement/audit.ts'
import type { ShadowPayload } from '../enforcement/shadow.ts'
import { type ChainRecord, verifyChain } from '../workspace/chain.ts'
import { formatCorruptChainHint } from '../workspace/chain-append.ts'
import { getWorkspacePaths, HOST_WORKSPACE } from '../workspace/paths.ts'
import { openWorkspace } from '../workspace/workspace.ts'
import { createFailedCheck, createPassedCheck, createWarningCheck, type DiagnosticCheck } from './check.ts'

/** Verifies each repository's policy history and shadow log, then the host's records if it has any. */
export async function checkRecords(ports: Ports, dataRoot: string, repos: string[]): Promise<DiagnosticCheck[]> {
  const { disk } = ports
  const checks: DiagnosticCheck[] = []
  const runCheck = async (name: string, check: (name: string) => Promise<DiagnosticCheck[]>) => {
    const hint = 'check the permissions of the data root'
    const toFailedChecks = (error: unknown) => [
      createFailedCheck(name, `cannot be read (${getErrorCode(error)})`, hint),
    ]
    checks.push(...(await check(name).catch(toFailedChecks)))
  }
  let citedHostRevision = 0
  const recordHostRevision = ({ payload }: ChainRecord) => {
    citedHostRevision = Math.max(citedHostRevision, (payload as Partial<ShadowPayload>).proposed?.host_revision ?? 0)
  }
  for (const repo of repos) {
    await runCheck(`policy ${repo}`, (name) => checkPolicy(name, ports, dataRoot, repo))
    await runCheck(`shadow ${repo}`, (name) =>
      checkChain(name, disk, getWorkspacePaths(dataRoot, repo).shadow, recordHostRevision),
    )
  }
  const findFile = (path: string) => catchNotFound(disk.stat(path))
  const [hostPaths, auditPath] = [getWorkspacePaths(dataRoot, HOST_WORKSPACE), getEnforcementAuditPath(dataRoot)]
  await runCheck('host policy', async (name) => {
    // Spawns cannot distinguish a deleted workspace from one that never existed.
    const isLost = citedHostRevision > 0 && !(await findFile(hostPaths.snapshot)) && !(await findFile(hostPaths.audit))
    if (!isLost) return (await findFile(hostPaths.directory)) ? checkPolicy(name, ports, dataRoot, HOST_WORKSPACE) : []
    const detail = `is missing, although spawns have cited its revision ${citedHostRevision}; no host guardrail applies`
    const hint = `restore ${hostPaths.directory}, or save the policies again with \`hfroute policy apply --host\``
    return [createWarningCheck(name, detail, hint)]
  })
  await runCheck('enforcement log', async (name) =>
    (await findFile(auditPath)) ? checkChain(name, disk, auditPath) : [],
  )
  return checks
}

async function checkPolicy(name: string, ports: Ports, dataRoot: string, repo: string): Promise<DiagnosticCheck[]> {
  const { problems, revision, record_count, transaction_open } = await openWorkspace({ ports, dataRoot, repo }).verify()
  if (problems.length > 0) return problems.map(({ detail, hint }) => createFailedCheck(name, detail, hint))
  if (transaction_open)
    return [createWarningCheck(name, 'a transaction is still open', 'start `hfroute factory`, which recovers it')]
  return [createPassedCheck(name, `revision ${revision}; history verified (records: ${record_count})`)]
}

async function checkChain(
  name: string,
  disk: Disk,
  path: string,
  onRecord?: (record: ChainRecord) => void,
): Promise<DiagnosticCheck[]> {
  const { verified, record_count, broken_at_seq } = await verifyChain(disk, path, onRecord)
  if (verified) return [createPassedCheck(name, `chain verified (records: ${record_count})`)]
  return [createFailedCheck(name, `the chain is broken at record ${broken_at_seq}`, formatCorruptChainHint(path))]
}
