// Measures `hfroute run`, a host preview, `enforcement enable` and a backtest on a large fleet.
import assert from 'node:assert/strict'
import { appendFileSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { createTempDirectory, releaseResources, startProgram, startServer } from '../scenarios/real/support/hfroute.ts'
import { buildSamplePolicy, generateHistory } from '../scenarios/workspace/_history.ts'
import { serveFactory } from '../src/factory/api/server.ts'
import { type RoutingPolicy, routingPolicySchema } from '../src/factory/policy/schema.ts'
import { type ChainHead, sealRecord } from '../src/factory/workspace/chain.ts'
import { getWorkspacePaths, HOST_WORKSPACE } from '../src/factory/workspace/paths.ts'
import { createFactory, nodePorts } from '../src/index.ts'
import { generateControlToken } from '../src/protocol/tokens.ts'
import { buildArgv, computeMedian, measureCommands } from './commands.ts'
import { printHeading, printRow } from './table.ts'

const REPO_COUNT = 200
const HOST_POLICY_COUNT = 1000
const WEEK_MS = 7 * 86_400_000
const LEDGER_SAMPLE = new URL('../fixtures/formats/0.1.0/gateway-state/requests.jsonl', import.meta.url)
const token = generateControlToken(nodePorts().entropy)
const env = { PATH: process.env.PATH, HYDRAFLOW_GATEWAY_CONTROL_TOKEN: token }
const repoNames = Array.from({ length: REPO_COUNT }, (_, index) => `acme/repo-${index}`)
const getRepoName = (index: number) => repoNames[index % REPO_COUNT] as string

const startGateway = (stateDirectory: string) =>
  startServer('gateway', {
    env: {
      GATEWAY_CONTROL_TOKEN: token,
      GATEWAY_PORT: '0',
      GATEWAY_STATE_DIR: stateDirectory,
      // No agent sends a request, so the gateway never connects to these URLs.
      GATEWAY_ANTHROPIC_BASE_URL: 'http://127.0.0.1:9',
      GATEWAY_ANTHROPIC_API_KEY: 'unused',
      GATEWAY_ZAI_HARNESS_BASE_URL: 'http://127.0.0.1:9',
      GATEWAY_ZAI_HARNESS_API_KEY: 'unused',
    },
  })

/** Nine in ten name one repository and a role, and the rest name a principal in every repository. One is a guardrail. */
function buildHostPolicy(index: number): RoutingPolicy {
  if (index === 0)
    return routingPolicySchema.parse({
      id: 'limits',
      guardrail: true,
      action: { allowed_patterns: ['claude-*', 'glm-*'] },
    })
  const policy = buildSamplePolicy(getRepoName(index), index)
  if (index % 10 === 0) policy.match = { ...policy.match, repo_ids: [], roles: [], principal_ids: [`bot-${index}`] }
  return policy
}

function savePolicies(dataRoot: string, workspace: string, policies: RoutingPolicy[]): void {
  const paths = getWorkspacePaths(dataRoot, workspace)
  mkdirSync(paths.directory, { recursive: true })
  for (const { line, snapshot } of generateHistory(workspace, 1, () => policies)) {
    writeFileSync(paths.audit, line)
    writeFileSync(paths.snapshot, snapshot)
  }
}

/** Each repository has two policies of its own. */
function createDataRoot(
  gatewayUrl: string,
  repoCount: number,
  hostPolicyCount: number,
  enforcedRepos: string[],
): string {
  const dataRoot = createTempDirectory()
  const names = repoNames.slice(0, repoCount)
  const settings = {
    repos: Object.fromEntries(names.map((name) => [name, {}])),
    gateway_base_url: gatewayUrl,
    gateway_enforced_repos: enforcedRepos,
    gateway_fleet_ratchet_enabled: true,
    dashboard_port: 0,
  }
  writeFileSync(join(dataRoot, 'hfroute.json'), JSON.stringify(settings))
  for (const name of names) savePolicies(dataRoot, name, [buildSamplePolicy(name, 1), buildSamplePolicy(name, 2)])
  if (hostPolicyCount > 0)
    savePolicies(
      dataRoot,
      HOST_WORKSPACE,
      Array.from({ length: hostPolicyCount }, (_, index) => buildHostPolicy(index)),
    )
  return dataRoot
}

function benchmarkRun(gatewayUrl: string): void {
  const dataRoots = [
    createDataRoot(gatewayUrl, 1, 0, [getRepoName(0)]),
    createDataRoot(gatewayUrl, REPO_COUNT, HOST_POLICY_COUNT, repoNames),
  ]
  const commands = dataRoots.map((dataRoot) =>
    buildArgv(dataRoot, 'run', '--repo', getRepoName(0), '--role', 'planner', '--provider', 'gateway', '--', 'true'),
  )
  measureCommands(commands, 2, env)
  const [small, large] = measureCommands(commands, 25, env)
  assert(small && large)
  printHeading('`hfroute run`', 'CPU ms')
  printRow('1 repository', small.cpuMs.toFixed(0))
  printRow('200 repositories, 1,000 host policies', large.cpuMs.toFixed(0))
  printRow('Ratio (target: at most 1.2)', (large.cpuMs / small.cpuMs).toFixed(2))
}

/** Returns the median CPU time of `callback` in this process. */
async function measureCpuMs(callback: () => Promise<unknown>, rounds = 5): Promise<string> {
  const times: number[] = []
  while (times.length < rounds) {
    const startUsage = process.cpuUsage()
    await callback()
    const { user, system } = process.cpuUsage(startUsage)
    times.push((user + system) / 1000)
  }
  return computeMedian(times).toFixed(0)
}

async function benchmarkPreviews(gatewayUrl: string): Promise<void> {
  const factory = await serveFactory({
    dataRoot: createDataRoot(gatewayUrl, REPO_COUNT, HOST_POLICY_COUNT, []),
    env: {},
    ports: nodePorts(),
  })
  const callApi = async (path: string, body?: object) => {
    const response = await fetch(`${factory.url}/api/gateway/${path}`, {
      method: body ? 'POST' : 'GET',
      body: JSON.stringify(body),
    })
    assert.equal(response.status, 200)
    assert.notEqual(((await response.json()) as { exhaustive?: boolean }).exhaustive, false)
  }
  const previewPolicy = (policy: object) => () =>
    callApi('policies/preview?scope=host&brief=1', { kind: 'apply', expected_revision: 1, policies: [policy] })
  printHeading('200 repositories, 1,000 host policies', 'CPU ms')
  printRow(
    'Host preview: one repository',
    await measureCpuMs(previewPolicy(buildSamplePolicy(getRepoName(3), 3, 'glm-5.2'))),
  )
  printRow(
    'Host preview: one role, everywhere',
    await measureCpuMs(previewPolicy({ id: 'new', match: { roles: ['explorer'] } })),
  )
  const guardrail = { id: 'new', guardrail: true, action: { provider_lock: 'anthropic' } }
  printRow('Host preview: a guardrail on everything', await measureCpuMs(previewPolicy(guardrail), 3))
  printRow('Blast radius of every repository', await measureCpuMs(() => callApi('enforcement/preview'), 1))
  await factory.close()
}

/** Records `spawnCount` spawns over one week, spread over the repositories, with one ledger row each. */
async function benchmarkBacktest(gatewayUrl: string, spawnCount: number): Promise<void> {
  const dataRoot = createDataRoot(gatewayUrl, REPO_COUNT, 0, [])
  await createFactory({ dataRoot, env }).run({
    argv: ['true'],
    repo: getRepoName(0),
    role: 'planner',
    provider: 'gateway',
  })
  const { payload } = JSON.parse(readFileSync(getWorkspacePaths(dataRoot, getRepoName(0)).shadow, 'utf8'))
  const row = JSON.parse(readFileSync(LEDGER_SAMPLE, 'utf8').split('\n')[0] ?? '')
  const stateDirectory = createTempDirectory()
  const getTime = (index: number) => new Date(Date.UTC(2026, 0, 1) + (index * WEEK_MS) / spawnCount).toISOString()
  for (const [firstIndex, name] of repoNames.entries()) {
    let [head, text]: [ChainHead, string] = [null, '']
    for (let index = firstIndex; index < spawnCount; index += REPO_COUNT) {
      const sealed: ReturnType<typeof sealRecord> = sealRecord(head, {
        ...payload,
        recorded_at: getTime(index),
        spawn_id: `spawn-${index}`,
      })
      head = sealed.record
      text += sealed.line
    }
    writeFileSync(getWorkspacePaths(dataRoot, name).shadow, text)
  }
  for (let firstIndex = 0; firstIndex < spawnCount; firstIndex += 1000) {
    const rows = Array.from({ length: 1000 }, (_, offset) => firstIndex + offset).map((index) => ({
      ...row,
      request_id: `request-${index}`,
      key_id: `key-${index}`,
      timestamp: getTime(index),
      principal: { ...row.principal, spawn_id: `spawn-${index}` },
    }))
    appendFileSync(join(stateDirectory, 'requests.jsonl'), rows.map((entry) => `${JSON.stringify(entry)}\n`).join(''))
  }
  const gateway = await startGateway(stateDirectory)
  const settingsPath = join(dataRoot, 'hfroute.json')
  writeFileSync(settingsPath, readFileSync(settingsPath, 'utf8').replace(gatewayUrl, gateway.url))

  const printUsage =
    'data:text/javascript,process.on("exit",()=>console.error(JSON.stringify(process.resourceUsage())))'
  const argv = buildArgv(dataRoot, 'policy backtest', '--json').toSpliced(1, 0, '--import', printUsage)
  const { stdout, stderr } = await startProgram(argv, { env }).finished
  const { moved_count, recorded_cost_usd } = JSON.parse(stdout)
  assert.deepEqual([moved_count, recorded_cost_usd.toFixed(4)], [spawnCount, (spawnCount * row.cost_usd).toFixed(4)])
  const { userCPUTime, systemCPUTime, maxRSS } = JSON.parse(stderr)
  printRow(spawnCount, ((userCPUTime + systemCPUTime) / 1e6).toFixed(1), (maxRSS / 1024).toFixed(0))
  await gateway.stop()
}

const gateway = await startGateway(createTempDirectory())
const selectedNames = process.argv.length > 2 ? process.argv.slice(2) : ['run', 'previews', 'backtest']
if (selectedNames.includes('run')) benchmarkRun(gateway.url)
if (selectedNames.includes('previews')) await benchmarkPreviews(gateway.url)
if (selectedNames.includes('backtest')) {
  printHeading('Backtest, spawns', 'CPU s', 'Peak MB')
  for (const spawnCount of [25_000, 100_000]) await benchmarkBacktest(gateway.url, spawnCount)
}
releaseResources()
