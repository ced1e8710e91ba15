import { chmodSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { gunzipSync, gzipSync, zstdCompressSync } from 'node:zlib'
import { afterAll, afterEach, beforeAll, expect, onTestFinished, test, vi } from 'vitest'
import { REPO } from '../../world/actors/requests.ts'
import { CONTROL_TOKEN, OPERATOR_TOKEN } from '../../world/actors/secrets.ts'
import { readFixture } from '../../world/index.ts'
import { EXPECTED, FIXTURE_DIRECTORY } from '../formats/_release-0-1-0.ts'
import { buildLedgerRow, formatLedger, summarizeRows, summarizeSpend } from '../ledger/_rows.ts'
import { readCodeBlocks } from '../manual/_markdown.ts'
import { buildGatewayEnv, runConcurrently, startProvider, startReplica } from './support/fleet.ts'
import { createTempDirectory, getHfroutePath, releaseResources, runHfroute, startProgram } from './support/hfroute.ts'
import { type Cluster, runSql, startCluster } from './support/postgres.ts'

let cluster: Cluster
beforeAll(async () => {
  cluster = await startCluster()
})
afterEach(releaseResources)
afterAll(() => cluster.remove())

const OPERATOR_ENV = { GATEWAY_OPERATOR_TOKEN: OPERATOR_TOKEN, GATEWAY_OPERATOR_ID: 'dana' }

async function startGateway(env = {}) {
  const provider = await startProvider()
  onTestFinished(provider.close)
  return startReplica(buildGatewayEnv(provider.url, { ...OPERATOR_ENV, ...env }))
}

/** Returns functions that run one command, or a shell script, as an operator of `gateway`. */
function createOperator(gateway) {
  const directory = createTempDirectory()
  writeFileSync(
    join(directory, 'hfroute.json'),
    JSON.stringify({ repos: { [REPO]: {} }, gateway_base_url: gateway.url }),
  )
  const env = {
    HYDRAFLOW_DATA_ROOT: directory,
    HYDRAFLOW_GATEWAY_CONTROL_TOKEN: CONTROL_TOKEN,
    HYDRAFLOW_OPERATOR_TOKEN: OPERATOR_TOKEN,
  }
  const preamble = `hfroute() { "${process.execPath}" "${getHfroutePath()}" "$@"; }`
  return {
    runCommand: (...args) => runHfroute(args, { env }),
    runScript: (script, variables = {}) =>
      startProgram(['bash', '-eo', 'pipefail', '-c', `${preamble}\n${script}`], {
        cwd: directory,
        env: { ...env, ...variables },
      }).finished,
  }
}

test('the guide to stopping an agent resets its streams on other replicas, and names the operator', async () => {
  const env = { GATEWAY_DATABASE_URL: await cluster.createDatabase() }
  const [first, second] = await Promise.all([startGateway(env), startGateway(env)])
  const mintKey = async (id, overrides) => (await first.mintKey(id, overrides)).json
  const [loopingKey, idleKey] = [await mintKey('looping', { pr_number: 123 }), await mintKey('quiet')]
  const webKey = await mintKey('web', { repo: 'acme/web', repo_slug: 'acme-web' })
  await runConcurrently(5, 1, () => second.sendMessage(loopingKey.token))
  const streams = await Promise.all([loopingKey, idleKey, webKey].map(({ token }) => second.openStream(token, 200_000)))
  const { runCommand, runScript } = createOperator(first)

  const guide = readCodeBlocks('docs/guides/stop-an-agent.md', 'sh').join('')
  const { code, stdout, stderr } = await runScript(guide, { KEY_ID: loopingKey.key_id.toLowerCase() })

  expect(code, stderr).toBe(0)
  expect(stdout.split('\n')[1]).toMatch(new RegExp(`^${loopingKey.key_id} .* PR 123 .* 1 +5 +\\$0\\.003[12]$`))
  expect(stdout.match(/(?<=^Revoked )\w+/gm)).toEqual([loopingKey, idleKey, webKey].map(({ key_id }) => key_id))
  expect(await Promise.all(streams.map(({ isComplete }) => isComplete))).toEqual([false, false, false])
  expect((await second.revokeKey(loopingKey.key_id)).json.receipt).toMatchObject({
    requests: 6,
    unpriced_requests: 1,
    aborted_by: { actor: 'dana' },
  })

  const lastKey = await mintKey('last')
  const withUnknownId = await runCommand('lease', 'revoke', '0'.repeat(26), lastKey.token)
  expect(withUnknownId).toMatchObject({ code: 1, stderr: expect.stringContaining(`no key ${'0'.repeat(26)}`) })
  expect(withUnknownId.stdout).toBe(`Revoked ${lastKey.key_id}: 0 requests, $0.00.\n`)
  expect(await runCommand('lease', 'revoke', '--repo', 'acme/wbe')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('did you mean acme-web'),
  })
  expect((await runCommand('lease', 'revoke')).code).toBe(2)
})

test("the guide to a pull request's cost works, and a mistyped repository gets a suggestion", async () => {
  const gateway = await startGateway()
  for (const pr_number of [123, 123, 124]) {
    const { json: key } = await gateway.mintKey(crypto.randomUUID(), { issue_number: 42, pr_number })
    await gateway.sendMessage(key.token)
  }
  const { runCommand, runScript } = createOperator(gateway)

  const { code, stdout, stderr } = await runScript(
    readCodeBlocks('docs/guides/cost-per-pull-request.md', 'sh').join(''),
  )

  expect(code, stderr).toBe(0)
  expect(stdout).toMatch(/^implementer +2 .*\$0\.0013$.*^acme-project-x#124 +1 .*^0\.00126$/ms)
  const mistyped = await runCommand('spend', '--repo', 'https://dana:hunter2@github.com/acme/projetc-x.git')
  expect([mistyped.code, mistyped.stderr]).toEqual([2, expect.stringContaining('did you mean acme/project-x?')])
  expect(mistyped.stderr).not.toContain('hunter2')
})

test('logrotate under load loses and doubles no row, and budgets keep their totals', async () => {
  const stateDir = createTempDirectory()
  const gateway = await startGateway({ GATEWAY_STATE_DIR: stateDir })
  await createOperator(gateway).runCommand('budget', 'set', 'all', '--limit', '100')
  const configPath = join(createTempDirectory(), 'logrotate.conf')
  writeFileSync(
    configPath,
    readCodeBlocks('docs/ledger.md', 'logrotate')[0].replace('/var/lib/hfroute-gateway', stateDir),
  )
  chmodSync(configPath, 0o644)
  const { json: key } = await gateway.mintKey('rotated')
  const ledgerPath = join(stateDir, 'requests.jsonl')
  const readRows = (path) =>
    String((path.endsWith('.gz') ? gunzipSync : Buffer.from)(readFileSync(path)))
      .split('\n')
      .slice(0, -1)
  let [isLoading, sentCount] = [true, 0]
  const load = runConcurrently(4, 4, async () => {
    for (; isLoading && sentCount < 20_000; sentCount++) expect((await gateway.sendMessage(key.token)).status).toBe(200)
  })

  for (let round = 0; round < 3; round++) {
    await vi.waitFor(() => expect(readRows(ledgerPath).length).toBeGreaterThan(20), { timeout: 30_000 })
    const command = ['logrotate', '--force', '--state', `${configPath}.state`, configPath]
    const { code, stderr } = await startProgram(command, { env: { PATH: `${process.env.PATH}:/usr/sbin` } }).finished
    expect(code, stderr).toBe(0)
  }
  isLoading = false
  await load
  await gateway.sendMessage(key.token)

  const archiveNames = readdirSync(join(stateDir, 'archive')).sort()
  expect(archiveNames).toEqual(['requests.jsonl.1', 'requests.jsonl.2.gz', 'requests.jsonl.3.gz'])
  const lines = [ledgerPath, ...archiveNames.map((name) => join(stateDir, 'archive', name))].flatMap(readRows)
  expect([lines.length, new Set(lines).size]).toEqual([sentCount + 1, sentCount + 1])
  expect((await gateway.getPath('/control/v2/spend')).json.total.requests).toBe(readRows(ledgerPath).length)
  const { budgets } = (await gateway.getPath('/control/v3/budgets')).json
  expect(budgets[0].usage[0].spent_usd).toBeCloseTo(lines.length * 0.00063, 8)
})

test('an import keeps the history, can be repeated, and names the lines that are not rows', async () => {
  const shape = { startMs: Date.parse('2026-03-01'), intervalMs: 60_000, rowsPerSpawn: 10, concurrentSpawns: 3 }
  const rows = Array.from({ length: 3000 }, (_, index) => buildLedgerRow(index, shape))
  rows[5].principal.spawn_id = 'line\u2028separator, nul \0 and 한🙂'
  const directory = createTempDirectory()
  const files = {
    'a.jsonl.gz': gzipSync(formatLedger(rows.slice(0, 1200))),
    'b.jsonl.zst': zstdCompressSync(formatLedger(rows.slice(1000, 2000))),
    'c.jsonl': `\ufeff${formatLedger([...rows.slice(2000), rows[2999]])
      .replaceAll('\n', '\r\n')
      .trimEnd()}`,
    'damaged.jsonl': `a note\n${formatLedger([rows[0], { ...rows[1], request_id: null }])}{"request_id":`,
    'truncated.gz': gzipSync(formatLedger(rows.slice(0, 10))).subarray(0, 100),
    'released.jsonl': readFixture(`${FIXTURE_DIRECTORY}/gateway-state/requests.jsonl`),
  }
  for (const [name, content] of Object.entries(files)) writeFileSync(join(directory, name), content)
  const env = { GATEWAY_DATABASE_URL: await cluster.createDatabase() }
  const importFiles = (...names) => runHfroute(['ledger', 'import', ...names], { env, cwd: directory })

  expect((await importFiles('a.jsonl.gz')).stdout).toBe('a.jsonl.gz: 1,200 rows imported, 0 already present.\n')
  const gateway = await startGateway(env)
  await createOperator(gateway).runCommand('budget', 'set', 'all', '--limit', '1000', '--period', 'total')
  await gateway.getPath('/control/v2/spend')
  const results = await Promise.all([0, 1].map(() => importFiles('--json', 'a.jsonl.gz', 'b.jsonl.zst', 'c.jsonl')))

  const importedCounts = results.flatMap(({ stdout }) => JSON.parse(stdout).files.map((file) => file.imported_count))
  expect(importedCounts.reduce((sum, count) => sum + count)).toBe(1800)
  const { json: spend } = await gateway.getPath('/control/v2/spend?by=spawn')
  expect(summarizeSpend(spend)).toEqual(summarizeRows(rows, { by: 'spawn' }))
  const { budgets } = (await gateway.getPath('/control/v3/budgets')).json
  expect(budgets[0].usage[0].spent_usd).toBe(spend.total.total_cost_usd)

  expect(await importFiles('damaged.jsonl', 'released.jsonl')).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(
      /0 rows imported, 1 already present, 3 unreadable lines \(1, 3, 4\).*18 rows imported/s,
    ),
  })
  expect(await importFiles('truncated.gz')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('cannot read truncated.gz'),
  })
  expect(await importFiles('c.jsonl', 'missing')).toMatchObject({ code: 2, stdout: '' })
  const [{ count }] = await runSql(env.GATEWAY_DATABASE_URL, 'select count(*)::int from hfroute_ledger')
  expect(count).toBe(rows.length + EXPECTED.gateway_state.row_count)
})
