import { appendFileSync, cpSync, existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, expect, test } from 'vitest'
import { getWorkspacePaths } from '../../src/factory/workspace/paths.ts'
import { openWorkspace } from '../../src/factory/workspace/workspace.ts'
import { nodePorts } from '../../src/node/ports.ts'
import { buildSamplePolicy } from '../workspace/_history.ts'
import { createTempDirectory, releaseResources, runHfroute, startServer } from './support/hfroute.ts'

const REPO = 'acme/project-x'
const TOKEN = 'a-token-for-this-test'
const KILL_MODULE_URL = new URL('support/kill-at.mjs', import.meta.url).href

afterAll(releaseResources)

const openTestWorkspace = (dataRoot) => openWorkspace({ ports: nodePorts(), dataRoot, repo: REPO })
const buildEnv = (dataRoot, killAt = 0) => ({
  HYDRAFLOW_DATA_ROOT: dataRoot,
  HYDRAFLOW_OPERATOR_TOKEN: TOKEN,
  ...(killAt && { NODE_OPTIONS: `--import=${KILL_MODULE_URL}`, KILL_AT: String(killAt) }),
})

async function createDataRoot(revisionCount) {
  const dataRoot = createTempDirectory()
  writeFileSync(join(dataRoot, 'hfroute.json'), JSON.stringify({ repos: { [REPO]: {} }, dashboard_port: 0 }))
  for (let revision = 0; revision < revisionCount; revision++)
    await openTestWorkspace(dataRoot).apply(
      { kind: 'create', expected_revision: revision, policy: buildSamplePolicy(REPO, revision) },
      'a',
    )
  return dataRoot
}

function copyDataRoot(dataRoot) {
  const copy = createTempDirectory()
  cpSync(dataRoot, copy, { recursive: true })
  return copy
}

/** Returns the parsed response, or null if the factory exited before responding. */
const callPolicyApi = (url, path, body) =>
  fetch(`${url}/api/gateway/policies${path}`, {
    method: body ? 'POST' : 'GET',
    headers: { authorization: `Bearer ${TOKEN}` },
    body: JSON.stringify(body),
  })
    .then((response) => response.json())
    .catch(() => null)

/** Checks that each revision has exactly one committed record, and returns the records. */
async function readVerifiedRecords(dataRoot) {
  const { problems, transaction_open, revision } = await openTestWorkspace(dataRoot).verify()
  expect({ problems, transaction_open }).toEqual({ problems: [], transaction_open: false })
  const { audit } = getWorkspacePaths(dataRoot, REPO)
  const lines = existsSync(audit) ? readFileSync(audit, 'utf8').split('\n').slice(0, -1) : []
  const records = lines.map((line) => JSON.parse(line).payload)
  const committed = records.filter(({ outcome }) => outcome === 'committed').map(({ new_revision }) => new_revision)
  expect(committed).toEqual([...new Set(committed)].sort((left, right) => left - right))
  expect(committed.at(-1) ?? 0).toBe(revision)
  return records
}

/** Kills a factory before each disk mutation of `edit`, one per iteration, and yields each resulting data root. */
async function* generateCrashStates(priorRevision, edit) {
  const initialDataRoot = await createDataRoot(priorRevision)
  for (let step = 1, response = null; !response; step++) {
    const dataRoot = copyDataRoot(initialDataRoot)
    const factory = await startServer('factory', { env: buildEnv(dataRoot, step) })
    response = await callPolicyApi(factory.url, '/mutations', { ...edit, expected_revision: priorRevision })
    await factory.stop('SIGKILL')
    if (response) expect(response.revision).toBe(priorRevision + 1)
    yield { dataRoot, acknowledged: response !== null }
  }
}

const UPDATE = { kind: 'update', policy: buildSamplePolicy(REPO, 0, 'glm-9') }

test.each([
  ['create', 0, { kind: 'create', policy: buildSamplePolicy(REPO, 0) }],
  ['update', 1, UPDATE],
  ['disable', 1, { kind: 'disable', policy_id: 'rule-0' }],
  ['rollback', 2, { kind: 'rollback', target_revision: 1 }],
])('kill -9 at every disk operation of %s', async (_, priorRevision, edit) => {
  const outcomes = new Set()
  for await (const { dataRoot, acknowledged } of generateCrashStates(priorRevision, edit)) {
    const recovery = await openTestWorkspace(dataRoot).recover()
    outcomes.add(recovery)
    const added = (await readVerifiedRecords(dataRoot)).slice(priorRevision).map(({ outcome }) => outcome)
    if (recovery !== 'clean' || acknowledged)
      expect(added).toEqual([recovery === 'rolled-back' ? 'aborted' : 'committed'])
  }
  expect([...outcomes]).toEqual(['clean', 'rolled-back', 'completed'])
})

test('kill -9 at every disk operation of recovery, from each state that an edit can leave', async () => {
  const states = new Map()
  for await (const { dataRoot } of generateCrashStates(1, UPDATE)) {
    const { transaction_open, revision, record_count } = await openTestWorkspace(dataRoot).verify()
    if (transaction_open) states.set(`${revision} ${record_count}`, { dataRoot, revision })
  }
  expect([...states.keys()]).toEqual(['1 1', '2 1', '2 2'])

  for (const { dataRoot: initialDataRoot, revision } of states.values()) {
    let step = 0
    for (let factory = null; !factory; ) {
      const dataRoot = copyDataRoot(initialDataRoot)
      factory = await startServer('factory', { env: buildEnv(dataRoot, ++step) }).catch(() => null)
      await (factory ? factory.stop('SIGKILL') : openTestWorkspace(dataRoot).recover())
      const outcomes = (await readVerifiedRecords(dataRoot)).map(({ outcome }) => outcome)
      expect(outcomes).toEqual(['committed', revision === 2 ? 'committed' : 'aborted'])
    }
    expect(step).toBeGreaterThan(5)
  }
})

test('kill -9 at every disk operation of a repair', async () => {
  const initialDataRoot = await createDataRoot(3)
  const { audit, snapshot } = getWorkspacePaths(initialDataRoot, REPO)
  const { content_hash } = JSON.parse(readFileSync(snapshot, 'utf8'))
  writeFileSync(audit, readFileSync(audit, 'utf8').replace('"prior_revision":1', '"prior_revision":0'))
  appendFileSync(snapshot, 'and then some')

  let step = 0
  for (let result = { signal: 'SIGKILL' }; result.signal; ) {
    const dataRoot = copyDataRoot(initialDataRoot)
    result = await runHfroute(['policy', 'repair', '--yes'], { env: buildEnv(dataRoot, ++step) })
    const { mend: repairAction } = await openTestWorkspace(dataRoot).repair({ actor: 'a' })
    if (!result.signal) expect({ ...result, mend: repairAction }).toMatchObject({ code: 0, mend: null })

    const [first, repaired, ...others] = await readVerifiedRecords(dataRoot)
    expect([first.new_revision, repaired.new_content_hash, others]).toEqual([1, content_hash, []])
    expect(repaired.new_revision).toBeGreaterThan(3)
    const { directory } = getWorkspacePaths(dataRoot, REPO)
    const paths = readdirSync(directory).map((name) => join(directory, name))
    const fileContents = paths.map((path) => readFileSync(path, 'utf8'))
    for (const corruptPath of [audit, snapshot]) expect(fileContents).toContain(readFileSync(corruptPath, 'utf8'))
    for (const path of paths) expect(statSync(path).mode & 0o077).toBe(0)
  }
  expect(step).toBeGreaterThan(20)
})

test('two factories race on one data root, and are killed repeatedly', async () => {
  const dataRoot = await createDataRoot(1)
  const savedResponses = []
  const errorCodes = new Set()
  let editCount = 0

  // Each restart is killed one disk mutation later, after several complete saves, so the kills cover every step of the
  // transaction.
  async function runFactoryLoop(firstKillAt) {
    for (let restartCount = 0; restartCount < 16; restartCount++) {
      const factory = await startServer('factory', { env: buildEnv(dataRoot, firstKillAt + restartCount) })
      const writeUntilKilled = async () => {
        for (let response = {}; response; ) {
          const current = await callPolicyApi(factory.url, '')
          if (current) expect(current.state).toBe('ok')
          const policy = buildSamplePolicy(REPO, 0, `glm-${editCount++}`)
          response =
            current &&
            (await callPolicyApi(factory.url, '/mutations', {
              kind: 'update',
              expected_revision: current.revision,
              policy,
            }))
          if (response?.code) errorCodes.add(response.code)
          else if (response) savedResponses.push(response)
        }
      }
      await Promise.all([writeUntilKilled(), writeUntilKilled()])
      expect((await factory.finished).signal).toBe('SIGKILL')
    }
  }
  await Promise.all([runFactoryLoop(150), runFactoryLoop(180)])

  await openTestWorkspace(dataRoot).recover()
  const committed = (await readVerifiedRecords(dataRoot)).filter(({ outcome }) => outcome === 'committed')
  expect(committed.map(({ new_revision }) => new_revision)).toEqual(committed.map((_, index) => index + 1))
  expect(new Set(savedResponses.map(({ revision }) => revision)).size).toBe(savedResponses.length)
  for (const { revision, content_hash } of savedResponses)
    expect(committed[revision - 1].new_content_hash).toBe(content_hash)
  expect([...errorCodes]).toEqual(['stale-revision'])
  expect(savedResponses.length).toBeGreaterThan(200)
  expect(committed.some(({ recovered }) => recovered)).toBe(true)
})
