// Measures write latency by history length, peak memory of verification, and every route and policy command by
// workspace size.
import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { hash } from 'node:crypto'
import { appendFileSync, mkdirSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { type ProcessResult, releaseResources, runHfroute, startProgram } from '../scenarios/real/support/hfroute.ts'
import { buildSamplePolicy, generateHistory } from '../scenarios/workspace/_history.ts'
import { serveFactory } from '../src/factory/api/server.ts'
import type { RoutingPolicy } from '../src/factory/policy/schema.ts'
import { type ChainHead, sealRecord } from '../src/factory/workspace/chain.ts'
import { getWorkspacePaths } from '../src/factory/workspace/paths.ts'
import { openWorkspace } from '../src/factory/workspace/workspace.ts'
import { nodePorts } from '../src/node/ports.ts'
import { computeMedian } from './commands.ts'
import { printHeading, printRow } from './table.ts'

const REPO = 'acme/project-x'
const TOKEN = 'bench'
const SHADOW_SAMPLE = new URL(
  '../fixtures/vectors/data-root/clean/acme-project-x/routing/shadow-decisions.jsonl',
  import.meta.url,
)

interface WorkspaceSize {
  policies: number
  revisions: number
  spawns: number
}

async function measureMs(operation: () => unknown): Promise<number> {
  const startMs = performance.now()
  await operation()
  return performance.now() - startMs
}

/**
 * Matches a role, a principal or a model, by `index % 3`. Each principal and model adds routes that a preview
 * evaluates.
 */
function buildPolicy(index: number, model?: string): RoutingPolicy {
  const policy = buildSamplePolicy(REPO, index, model)
  const { match } = policy
  if (index % 3 > 0) match.roles = []
  if (index % 3 === 1) match.principal_ids = [`bot-${index}`]
  if (index % 3 === 2) match.model_requirements = [{ kind: 'concrete_model', value: `model-${index}` }]
  return policy
}

async function startFactory(tempDirectory: string, size: WorkspaceSize) {
  const dataRoot = mkdtempSync(join(tempDirectory, 'root-'))
  const paths = getWorkspacePaths(dataRoot, REPO)
  mkdirSync(paths.directory, { recursive: true })
  // Without a control token, the factory never connects to a gateway.
  const settings = { repos: { [REPO]: {} }, dashboard_port: 0, gateway_fleet_ratchet_enabled: true }
  writeFileSync(join(dataRoot, 'hfroute.json'), JSON.stringify(settings))
  const policies = Array.from({ length: size.policies }, (_, index) => buildPolicy(index))
  const editPolicy = (revision: number) => {
    policies[revision % size.policies] = buildPolicy(revision % size.policies, `glm-5.${revision}`)
    return policies
  }
  let lastSnapshot = ''
  for (const { line, snapshot } of generateHistory(REPO, size.revisions, editPolicy)) {
    appendFileSync(paths.audit, line)
    lastSnapshot = snapshot
  }
  writeFileSync(paths.snapshot, lastSnapshot)
  const { payload } = JSON.parse(readFileSync(SHADOW_SAMPLE, 'utf8').split('\n')[0] ?? '')
  let head: ChainHead = null
  for (let count = 0; count < size.spawns; count += 1) {
    const sealed: ReturnType<typeof sealRecord> = sealRecord(head, payload)
    appendFileSync(paths.shadow, sealed.line)
    head = sealed.record
  }

  const factory = await serveFactory({ dataRoot, env: { HYDRAFLOW_OPERATOR_TOKEN: TOKEN }, ports: nodePorts() })
  let { revisions: revision } = size
  async function callApi(path: string, body?: object, method = body ? 'POST' : 'GET') {
    const headers = { authorization: `Bearer ${TOKEN}` }
    const response = await fetch(`${factory.url}/api/gateway/${path}`, { method, headers, body: JSON.stringify(body) })
    return { status: response.status, bytes: (await response.arrayBuffer()).byteLength }
  }
  const buildMutation = () => ({
    kind: 'update',
    expected_revision: revision,
    policy: buildPolicy(6, `glm-6.${revision}`),
  })
  async function postMutation(query = '', body: object = buildMutation()) {
    const response = await callApi(`policies/mutations${query}`, body)
    if (response.status === 200) revision += 1
    return response
  }
  const postRollback = () =>
    postMutation('?brief=1', { kind: 'rollback', expected_revision: revision, target_revision: 1 })
  return {
    ...factory,
    size,
    dataRoot,
    paths,
    callApi,
    buildMutation,
    postMutation,
    postRollback,
    decisionId: payload.proposed.decision_id,
  }
}

type RunningFactory = Awaited<ReturnType<typeof startFactory>>

async function benchmarkHistoryLength(tempDirectory: string) {
  const short = await startFactory(tempDirectory, { policies: 20, revisions: 1, spawns: 0 })
  const long = await startFactory(tempDirectory, { policies: 20, revisions: 1000, spawns: 0 })
  const times = { short: [] as number[], long: [] as number[], floor: [] as number[] }
  const jobs = {
    short: async () => assert.equal((await short.postMutation()).status, 200),
    long: async () => assert.equal((await long.postMutation()).status, 200),
    floor: () => hash('sha256', readFileSync(long.paths.audit)),
  }
  // Interleave the three jobs so that system load affects them equally. Run each in batches, so that it does not
  // include another's garbage collection.
  for (let round = 0; round < 5; round += 1)
    for (const name of ['floor', 'long', 'short'] as const)
      for (let run = 0; run < 11; run += 1) times[name].push(await measureMs(jobs[name]))
  const history = readFileSync(long.paths.audit)
  history.write('clive', history.indexOf('alice', history.length >> 1))
  writeFileSync(long.paths.audit, history)
  assert.equal((await long.postMutation()).status, 409, 'a write must detect an audit record that was just modified')
  const [shortMs, longMs, floorMs] = [computeMedian(times.short), computeMedian(times.long), computeMedian(times.floor)]
  printHeading('A write, 20 policies', 'ms')
  printRow('After 1 revision', shortMs.toFixed(1))
  printRow(`After 1,000 revisions (${(history.length / 2 ** 20).toFixed(0)} MB)`, longMs.toFixed(1))
  printRow('Reading and hashing that history once', floorMs.toFixed(1))
  printRow('Added time ÷ reading and hashing (target: at most 2)', ((longMs - shortMs) / floorMs).toFixed(2))
  await Promise.all([short.close(), long.close()])
}

const ROUTES: Record<string, (factory: RunningFactory) => ReturnType<RunningFactory['callApi']>> = {
  'GET audit, first call': ({ callApi }) => callApi('policies/audit?brief=1'),
  'GET audit, brief': ({ callApi }) => callApi('policies/audit?brief=1'),
  'GET audit, limit 500': ({ callApi }) => callApi('policies/audit?limit=500'),
  'GET policies': ({ callApi }) => callApi('policies'),
  'GET policies, `__all__`': ({ callApi }) => callApi('policies?repo=__all__'),
  'GET effective': ({ callApi }) => callApi('policies/effective'),
  'POST preview': ({ callApi, buildMutation }) => callApi('policies/preview', buildMutation()),
  'POST preview, brief': ({ callApi, buildMutation }) => callApi('policies/preview?brief=1', buildMutation()),
  'POST mutations, update': ({ postMutation }) => postMutation(),
  'POST mutations, rollback': ({ postRollback }) => postRollback(),
  'GET canary': ({ callApi }) => callApi('canary'),
  'PUT canary': ({ callApi }) => callApi('canary', { repo: REPO }, 'PUT'),
  'GET blast-radius, first call': ({ callApi }) => callApi('canary/blast-radius'),
  'GET blast-radius': ({ callApi }) => callApi('canary/blast-radius'),
  'GET spend, with no gateway': ({ callApi }) => callApi('spend'),
  'GET shadow': ({ callApi }) => callApi('shadow'),
  'GET shadow decision': ({ callApi, decisionId }) => callApi(`shadow/decisions/${decisionId}`),
}

const formatColumnHeadings = (factories: RunningFactory[]) =>
  factories.map(({ size }) => `${size.policies} × ${size.revisions}`)

async function benchmarkRoutes(factories: RunningFactory[]) {
  printHeading('Route, median ms (response KB)', ...formatColumnHeadings(factories))
  for (const [name, callRoute] of Object.entries(ROUTES)) {
    const cells: string[] = []
    for (const factory of factories) {
      const times: number[] = []
      let response = { status: 0, bytes: 0 }
      while (times.length < (name.endsWith('first call') ? 1 : 7)) {
        times.push(await measureMs(async () => (response = await callRoute(factory))))
        assert.equal(response.status, 200, name)
      }
      cells.push(`${computeMedian(times).toFixed(1)} (${Math.ceil(response.bytes / 1024)})`)
    }
    printRow(name, ...cells)
  }
  printRow('Shadow records', ...factories.map(({ size }) => size.spawns))
}

async function measureCommands({ dataRoot, url, size }: RunningFactory): Promise<Map<string, string>> {
  const env = { HYDRAFLOW_DATA_ROOT: dataRoot, HYDRAFLOW_OPERATOR_TOKEN: TOKEN }
  const runPolicyCommand = (commandLine: string, input?: string) =>
    runHfroute(['policy', ...commandLine.split(' ')], { env, input })
  const runWriteCommand = (commandLine: string, input?: string) =>
    runPolicyCommand(`${commandLine} --yes --factory-url ${url}`, input)
  const [yaml, json] = [(await runPolicyCommand('show')).stdout, (await runPolicyCommand('show --json')).stdout]
  const changedPolicies = Array.from({ length: size.policies / 5 }, (_, index) => ({
    ...buildPolicy(index),
    action: {},
  }))
  const readCommands = ['list', 'show', 'explain', 'matrix', 'history', 'verify', 'repair']

  const steps: Record<string, (round: number) => Promise<ProcessResult>> = {
    'a bare `node`': () => startProgram([process.execPath, '-e', '0']).finished,
    ...Object.fromEntries(readCommands.map((name) => [name, () => runPolicyCommand(name)])),
    'apply, all unchanged, YAML': () => runPolicyCommand('apply -', yaml),
    'apply, all unchanged, JSON': () => runPolicyCommand('apply -', json),
    'apply --dry-run, a fifth changed': () => runPolicyCommand('apply - --dry-run', JSON.stringify(changedPolicies)),
    'apply, one changed': (round) => runWriteCommand('apply -', JSON.stringify(buildPolicy(0, `glm-7.${round}`))),
    disable: (round) => runWriteCommand(`disable rule-${round}`),
    rollback: (round) => runWriteCommand(`rollback ${round + 1}`),
  }
  const medians = new Map<string, string>()
  for (const [name, runStep] of Object.entries(steps)) {
    const times: number[] = []
    const runAndVerify = () => runStep(times.length).then(({ code, stderr }) => assert.equal(code, 0, stderr))
    while (times.length < 3) times.push(await measureMs(runAndVerify))
    medians.set(name, computeMedian(times).toFixed(0))
  }
  return medians
}

async function benchmarkCommands(factories: RunningFactory[]) {
  const results: Array<Map<string, string>> = []
  for (const factory of factories) results.push(await measureCommands(factory))
  printHeading('`hfroute policy`, median ms', ...formatColumnHeadings(factories))
  for (const name of results[0]?.keys() ?? []) printRow(name, ...results.map((medians) => medians.get(name) ?? ''))
  console.log('\nColumns are policies × revisions.')
}

async function printVerificationCost(dataRoot: string) {
  const workspace = openWorkspace({ ports: nodePorts(), dataRoot, repo: REPO })
  const ms = await measureMs(async () => assert.ok((await workspace.verify()).verified))
  console.log(JSON.stringify({ ms, peakMb: process.resourceUsage().maxRSS / 1024 }))
}

function benchmarkVerification({ dataRoot, paths }: RunningFactory) {
  const argv = [...process.execArgv, import.meta.filename, dataRoot]
  const { ms, peakMb } = JSON.parse(execFileSync(process.execPath, argv, { encoding: 'utf8' }))
  printHeading('Verifying 10,000 revisions of 20 policies in a new process', '')
  printRow('History, MB', (statSync(paths.audit).size / 2 ** 20).toFixed(0))
  printRow('Time, ms', ms.toFixed(0))
  printRow('Peak memory, MB (target: under 200)', peakMb.toFixed(0))
}

async function main() {
  const tempDirectory = mkdtempSync(join(tmpdir(), 'hfroute-bench-'))
  const factories: RunningFactory[] = []
  try {
    // Run this first: on Linux, a child process inherits its parent's peak RSS.
    const long = await startFactory(tempDirectory, { policies: 20, revisions: 10_000, spawns: 10_000 })
    factories.push(long)
    benchmarkVerification(long)
    await benchmarkHistoryLength(tempDirectory)
    factories.unshift(await startFactory(tempDirectory, { policies: 20, revisions: 1000, spawns: 1000 }))
    factories.push(await startFactory(tempDirectory, { policies: 200, revisions: 1000, spawns: 1000 }))
    factories.push(await startFactory(tempDirectory, { policies: 5000, revisions: 10, spawns: 1000 }))
    await benchmarkRoutes(factories)
    await benchmarkCommands(factories)
  } finally {
    await Promise.all(factories.map((factory) => factory.close()))
    releaseResources()
    rmSync(tempDirectory, { recursive: true })
  }
}

await (process.argv[2] ? printVerificationCost(process.argv[2]) : main())
