import type { Env, Ports } from '../../ports.ts'
import { Failure } from '../../protocol/failure.ts'
import { computeCanaryStatus } from '../enforcement/canary-status.ts'
import { createGatewayClient } from '../gateway-client.ts'
import type { RoutingPolicy } from '../policy/schema.ts'
import { getSettingsPath, readSettings } from '../settings/file.ts'
import { HOST_WORKSPACE } from '../workspace/paths.ts'
import { createSnapshotReader } from '../workspace/read.ts'
import { checkAccounts } from './accounts.ts'
import { checkBudgets } from './budgets.ts'
import { createFailedCheck, createPassedCheck, type DiagnosticCheck } from './check.ts'
import { checkControlToken, checkGateway, checkOperatorToken } from './connection.ts'
import { checkEnforcement } from './enforcement.ts'
import { checkPrices } from './prices.ts'
import { checkRecords } from './records.ts'

/** Checks every dependency of a spawn. Read-only. */
export async function runDiagnostics(config: { dataRoot: string; env: Env; ports: Ports }): Promise<DiagnosticCheck[]> {
  const { dataRoot, env, ports } = config
  const settings = await readSettings(ports.disk, dataRoot).catch((error) =>
    error instanceof Failure ? error : Promise.reject(error),
  )
  if (settings instanceof Failure) return [createFailedCheck('settings', settings.message, settings.hint)]

  const repos = Object.keys(settings.repos)
  const baseUrl = settings.gateway_base_url
  const gateway = createGatewayClient({ baseUrl, env, ports })
  const [health, accounts, governed, audit, policies] = await Promise.all([
    gateway.getHealth(),
    gateway.getAccounts(),
    gateway.getGovernedRepositories(),
    gateway.sendControlRequest({ access: 'write', method: 'GET', path: '/control/v3/audit', query: { limit: 1 } }),
    readEnabledPolicies(ports, dataRoot, [...repos, HOST_WORKSPACE]),
  ])
  const gatewayChecks =
    accounts.source_state === 'available'
      ? [
          ...checkAccounts(accounts.data, settings),
          ...(await checkBudgets(gateway)),
          ...(await checkPrices(gateway, ports.clock, settings, policies)),
        ]
      : []
  return [
    checkRepositoryList(getSettingsPath(dataRoot), repos),
    checkOperatorToken(env, settings, audit),
    checkControlToken(accounts, baseUrl),
    checkGateway(health, baseUrl),
    ...gatewayChecks,
    ...checkEnforcement(computeCanaryStatus(settings, governed), settings, policies),
    ...(await checkRecords(ports, dataRoot, repos)),
  ]
}

const checkRepositoryList = (path: string, repos: string[]): DiagnosticCheck =>
  repos.length > 0
    ? createPassedCheck('settings', `${path} lists ${repos.length === 1 ? repos[0] : `${repos.length} repositories`}`)
    : createFailedCheck('settings', `${path} lists no repository`, 'run `hfroute init <owner/repo>`')

async function readEnabledPolicies({ disk }: Ports, dataRoot: string, workspaces: string[]): Promise<RoutingPolicy[]> {
  const policyLists = []
  for (const workspace of workspaces)
    policyLists.push((await createSnapshotReader(disk, dataRoot, workspace)()).set.policies)
  return policyLists.flat().filter(({ enabled }) => enabled)
}
