import { readdirSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, expect, test } from 'vitest'
import { buildMessageBody, MODEL, REPO } from '../../world/actors/requests.ts'
import { CONTROL_TOKEN } from '../../world/actors/secrets.ts'
import { readCodeBlocks } from '../manual/_markdown.ts'
import { createTempDirectory, releaseResources, runHfroute } from './support/hfroute.ts'
import { createLatch, createStreamingHandler, EVENTS, startGateway, startProvider } from './support/proxy-fixture.ts'

afterAll(releaseResources)

test('after kill -9 under load, every response that a client received completely has a ledger row', async () => {
  const gateway = await startGateway(await startProvider())
  const completedCounts = Array(8).fill(0)
  const runWorker = async (_, index) => {
    const token = await gateway.mintKey(`worker-${index}`, { issue_number: index + 1 })
    for (let requestCount = 0; requestCount < 500; requestCount++) {
      if ((await (await gateway.sendMessage(undefined, token)).text()) === EVENTS.join('')) completedCounts[index] += 1
      if (completedCounts[index] === 100) gateway.child.kill('SIGKILL')
    }
  }

  await Promise.allSettled(completedCounts.map(runWorker))

  expect((await gateway.finished).signal).toBe('SIGKILL')
  for (const [index, count] of completedCounts.entries()) {
    const rows = gateway.readLedgerRows().filter((row) => row.principal.issue_number === index + 1)
    expect([count, count + 1]).toContain(rows.length)
  }
})

test('on SIGTERM the gateway stops accepting, finishes one stream, aborts one at the deadline and exits 0', async () => {
  const latches = [createLatch(), createLatch()]
  let requestCount = 0
  const gateway = await startGateway(
    await startProvider(createStreamingHandler(() => latches[requestCount++].opened)),
    {
      GATEWAY_DRAIN_SECONDS: '2',
    },
  )
  const [completedResponse, abortedResponse] = [await gateway.sendMessage(), await gateway.sendMessage()]

  gateway.child.kill('SIGTERM')
  await gateway.waitForOutput(/gateway stopping/)
  await expect(gateway.sendMessage()).rejects.toThrow()
  latches[0].open()

  expect(await completedResponse.text()).toBe(EVENTS.join(''))
  await expect(abortedResponse.text()).rejects.toThrow()
  expect((await gateway.finished).code).toBe(0)
  expect(gateway.readLedgerRows()).toMatchObject([
    { status: 'completed' },
    { failure_reason: 'drain-deadline', input_tokens: 1200 },
  ])
})

test('the ledger and captured bodies are private to their owner', async () => {
  const env = { GATEWAY_BODY_CAPTURE_REPOS: 'acme-project-x' }
  const gateway = await startGateway(await startProvider(), env, { repo_class: 'hydraflow', capture_bodies: true })
  await (await gateway.sendMessage()).text()

  const bodies = readdirSync(join(gateway.stateDir, 'bodies')).map((name) => `bodies/${name}`)
  const modes = ['requests.jsonl', 'bodies', ...bodies].map(
    (name) => statSync(join(gateway.stateDir, name)).mode & 0o777,
  )
  expect(modes).toEqual([0o600, 0o700, 0o600, 0o600])
})

test('the price file in docs/prices.md is accepted', async () => {
  const [example] = readCodeBlocks('docs/prices.md', 'yaml')
  const path = join(createTempDirectory(), 'prices.yaml')
  writeFileSync(path, example)
  const gateway = await startGateway(await startProvider(), { GATEWAY_PRICES_PATH: path })
  await (await gateway.sendMessage()).text()
  expect(gateway.readLedgerRows()[0].cost_usd).toBe(0.007182)
})

test('hfroute spend prints a table, JSON, and CSV in which no cell is a formula', async () => {
  const gateway = await startGateway(await startProvider())
  await (await gateway.sendMessage()).text()
  await gateway.sendMessage(buildMessageBody('claude-opus-4-8'))
  const token = await gateway.mintKey('att-2', { principal_id: '=sum(1,"2");@x\u001b[2J' })
  await (await gateway.sendMessage(buildMessageBody(MODEL), token)).text()
  const dataRoot = createTempDirectory()
  writeFileSync(
    join(dataRoot, 'hfroute.json'),
    JSON.stringify({ repos: { [REPO]: {} }, gateway_base_url: gateway.url }),
  )
  const env = { HYDRAFLOW_DATA_ROOT: dataRoot, HYDRAFLOW_GATEWAY_CONTROL_TOKEN: CONTROL_TOKEN }
  const runSpendCommand = (...args) => runHfroute(['spend', ...args], { env })

  expect((await runSpendCommand('--since', '7d')).stdout).toMatch(
    /^acme-project-x +3 +1 +0 +2,400 +680 +600 +100 +\$0\.0180$/m,
  )
  expect(JSON.parse((await runSpendCommand('--by', 'model', '--json')).stdout).groups[0]).toMatchObject({
    key: MODEL,
    cost_usd: 0.017955,
  })
  expect((await runSpendCommand('--by', 'role', '--csv')).stdout.split('\n')).toEqual([
    'role,requests,refused,unpriced,input_tokens,output_tokens,cache_read_input_tokens,cache_creation_input_tokens,cost_usd,estimated_cost_usd,total_cost_usd',
    `"'=sum(1,""2"");'@x\\u001b[2j",1,0,0,1200,340,300,50,0.0089775,0,0.0089775`,
    'implementer,2,1,0,1200,340,300,50,0.0089775,0,0.0089775',
    '',
  ])
  expect((await runSpendCommand('--until', '2020-01-01')).stdout).toBe('No requests.\n')
  expect(await runSpendCommand('--since', 'last week')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('Give a date'),
  })
  expect(await runHfroute(['spend'], { env: { HYDRAFLOW_DATA_ROOT: dataRoot } })).toMatchObject({ code: 2 })
})
