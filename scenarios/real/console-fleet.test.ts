import { once } from 'node:events'
import { readFileSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { buildMintRequest, buildPinPolicy, buildUnboundMintRequest, REPO } from '../../world/actors/requests.ts'
import { OPERATOR_TOKEN } from '../../world/actors/secrets.ts'
import { buildMessageResponse } from '../../world/providers/responses.ts'
import { startConsoleFixture } from './support/console-fixture.ts'
import {
  adoptPolicies,
  checkAccessibility,
  getButton,
  openConsole,
  openView,
  provider,
  submitAction,
  waitForText,
} from './support/console-page.ts'
import { createGatewayClient } from './support/fleet.ts'
import { createTempDirectory } from './support/hfroute.ts'

test('a host policy and a pause saved in the browser bind real spawns, and Stop resets a real stream', async () => {
  const fixture = await startConsoleFixture(provider.url, [REPO, 'acme/other'])
  expect((await fixture.startAgent(REPO, 'explorer').finished).stdout).toContain('answered 200 for undefined')
  const page = await openConsole(fixture, { routingView: 'policies' })
  await page.getByRole('link', { name: 'Host policies' }).click()
  await getButton(page, 'New policy').click()
  await page.keyboard.type('explorers-on-glm')
  await page.getByLabel('explorer', { exact: true }).check()
  await getButton(page, 'Add mapping').click()
  await page.getByLabel('Model to serve in mapping 1').fill('glm-5.3')
  await page.getByLabel('Fallback models of mapping 1').fill('glm-5.2')
  await page.getByLabel('Additional models').fill('glm-4.7')
  await page.getByRole('region', { name: 'Backtest' }).getByText('1 of 1').waitFor()
  await waitForText(page, 'Projected cost')
  await checkAccessibility(page, 'host-editor')
  await submitAction(page, 'Save', OPERATOR_TOKEN)
  await waitForText(page, 'Saved as revision 1')

  await openView(page, 'canary')
  await getButton(page, 'Enforce all…').click()
  await page.getByRole('dialog').getByRole('cell', { name: 'acme/other' }).waitFor()
  await submitAction(page, 'Enforce')
  await waitForText(page, 'Enforced in 2 of 2')
  await getButton(page, 'Stop enforcing…').first().click()
  await waitForText(page, 'Repositories added later will no longer be enforced')
  await getButton(page, 'Cancel').click()
  const agent = fixture.startAgent('acme/other', 'explorer', 120_000)
  await agent.waitForOutput(/answered 200 for glm-5\.3/)

  await openView(page, 'live')
  await page.getByRole('row', { name: 'in flight' }).getByRole('link').click()
  await page.getByRole('region', { name: 'Request', exact: true }).getByRole('link', { name: 'explorer #42' }).click()
  const detail = page.getByRole('region', { name: 'Agent', exact: true })
  await detail.getByText('glm-4.7').waitFor()
  await detail.getByRole('button', { name: 'Stop…' }).press('Enter')
  await page.keyboard.press('Enter')
  await checkAccessibility(page, 'stop')
  await submitAction(page, 'Stop')
  const { stdout, stderr } = await agent.finished
  expect([stdout, stderr]).toEqual([expect.stringContaining('reset'), expect.stringContaining('stopped by alice')])
  await detail.getByText('ended', { exact: true }).waitFor()
  await detail.getByText('key-aborted').waitFor()

  await openView(page, 'budgets')
  await page.getByLabel('Pause a repository').selectOption(REPO)
  await submitAction(page, 'Pause')
  await waitForText(page, `All spend in ${REPO} is paused`)
  expect(await fixture.startAgent(REPO, 'explorer').finished).toMatchObject({
    code: 125,
    stderr: expect.stringContaining('budget-exhausted'),
  })

  await openView(page, 'audit')
  await getButton(page, 'Budgets, accounts, stops').click()
  await waitForText(page, 'Created budget pause-acme-project-x')
  await waitForText(page, 'Stopped agent')
  await checkAccessibility(page, 'gateway-audit')
  await getButton(page, 'Enforcement').click()
  await page.getByRole('row', { name: /alice.*Enforced \*/ }).waitFor()
})

test('a busy account that suddenly fails is flagged and can be disabled; budgets and the CSV export show its spend', async () => {
  let isMainFailing = false
  const upstream = createServer((request, response) => {
    if (isMainFailing && request.headers['x-api-key'] === 'main-key') return void response.writeHead(529).end()
    response.writeHead(200, { 'content-type': 'application/json' })
    response.end(JSON.stringify(buildMessageResponse('claude-sonnet-4-6')))
  }).listen(0, '127.0.0.1')
  await once(upstream, 'listening')
  onTestFinished(() => upstream.close().closeAllConnections())
  const base_url = `http://127.0.0.1:${upstream.address().port}`
  const accountsPath = join(createTempDirectory(), 'accounts.json')
  const accounts = ['main', 'backup'].map((id) => ({
    id,
    provider: 'anthropic',
    base_url,
    api_key_env: `${id.toUpperCase()}_KEY`,
  }))
  writeFileSync(accountsPath, JSON.stringify({ accounts }))
  const gatewayEnv = { GATEWAY_ACCOUNTS_FILE: accountsPath, MAIN_KEY: 'main-key', BACKUP_KEY: 'backup-key' }
  const fixture = await startConsoleFixture(base_url, [REPO], {}, gatewayEnv)
  const { sendMessage } = createGatewayClient(fixture.gateway.url)
  const failover = { account_pool: ['main', 'backup'], fallback_on: ['unavailable'] }
  const keys = await Promise.all(
    ['a', 'b', 'c'].map((id) => fixture.sendControlRequest('POST', 'v3/keys', buildMintRequest(id, failover))),
  )
  const sendRound = () => Promise.all(keys.map(async ({ token }) => (await sendMessage(token)).status))
  for (let round = 0; round < 20; round += 1) await sendRound()

  const page = await openConsole(fixture)
  await waitForText(page, 'No problem')
  isMainFailing = true
  expect(await sendRound()).toEqual([200, 200, 200])
  await page.getByRole('region', { name: 'Account health' }).getByText('degraded').waitFor()
  await checkAccessibility(page, 'overview')
  await page.getByRole('link', { name: 'main', exact: true }).click()
  const detail = page.getByRole('region', { name: 'main', exact: true })
  await detail.getByText('529 unavailable').waitFor()
  await detail.getByText('3 since the gateway started').waitFor()
  await checkAccessibility(page, 'failing-account')
  await detail.getByRole('button', { name: 'Disable…' }).click()
  await submitAction(page, 'Disable', OPERATOR_TOKEN)
  await detail.getByText('disabled', { exact: true }).waitFor()

  const formula = `=HYPERLINK("${'x'.repeat(100)}")`
  const { token } = await fixture.sendControlRequest(
    'POST',
    'v1/keys',
    buildUnboundMintRequest({ principal_id: formula }),
  )
  expect((await sendMessage(token)).status).toBe(200)
  await openView(page, 'live')
  const costBox = await page.getByRole('row', { name: formula }).getByRole('cell').last().boundingBox()
  expect(costBox.x + costBox.width).toBeLessThan(page.viewportSize().width)
  await openView(page, 'budgets')
  await getButton(page, 'New budget').click()
  await page.keyboard.type('each-role')
  await page.getByLabel('Limit (USD)').fill('0,5')
  await waitForText(page, 'Must be a number of US dollars')
  await page.getByLabel('Limit (USD)').fill('$0.50')
  await page.getByRole('combobox', { name: 'Applies' }).selectOption('principal')
  await page.keyboard.press('Escape')
  await checkAccessibility(page, 'budget-form')
  await submitAction(page, 'Save')
  const budgetDetail = page.getByRole('region', { name: 'each-role' })
  await budgetDetail.getByText('exhausted').waitFor()
  await budgetDetail.getByRole('img', { name: /^Spend over time: \$0\.5\d spent.*limit \$0\.50/ }).waitFor()
  expect(await budgetDetail.getByRole('img', { name: /reserved$/ }).count()).toBe(2)
  expect((await sendMessage(keys[0].token)).status).toBe(402)
  await checkAccessibility(page, 'budgets')

  await openView(page, 'spend')
  await getButton(page, 'Role').click()
  await page.getByLabel('Repository', { exact: true }).selectOption(REPO)
  await waitForText(page, /hfroute spend --since \d{4}-/)
  const [download] = await Promise.all([page.waitForEvent('download'), getButton(page, 'Export CSV').click()])
  expect(readFileSync(await download.path(), 'utf8')).toMatch(/^\ufeffrole,.*\r\n"'=hyperlink\(""x+""\)",1,0,/s)
})

test('a rollback warns about a newer revision, a request links to the policy that routed it, and an alias has its own answer', async () => {
  const fixture = await startConsoleFixture(provider.url, [REPO])
  await adoptPolicies(fixture, [buildPinPolicy('cheap', 'glm-5.3')])
  await fixture.startAgent(REPO, 'explorer').finished
  const savePolicy = async (policy, expected_revision) => {
    const body = JSON.stringify({ kind: 'apply', policies: [policy], expected_revision })
    const headers = { authorization: `Bearer ${OPERATOR_TOKEN}` }
    const response = await fetch(`${fixture.factory.url}/api/gateway/policies/mutations`, {
      method: 'POST',
      headers,
      body,
    })
    return (await response.json()).revision
  }
  const page = await openConsole(fixture, { repo: REPO, routingView: 'live' })
  const { revision } = await (await fetch(`${fixture.factory.url}/api/gateway/policies`)).json()
  const undoneRevision = await savePolicy(buildPinPolicy('cheap', 'glm-5.2'), revision)

  await page.getByRole('link', { name: 'explorer' }).click()
  await page.getByRole('region', { name: 'Decision' }).getByRole('link', { name: 'cheap' }).first().click()
  await page
    .getByRole('region', { name: `cheap at revision ${revision}` })
    .getByText('has been changed since')
    .waitFor()

  await openView(page, 'effective')
  await page.getByLabel('Add a model id').fill('opus')
  await page.keyboard.press('Enter')
  await page
    .locator('a[href*="concrete_model%3Aopus"].cell', { hasText: 'literal-family-unsatisfiable' })
    .first()
    .waitFor()
  expect(await page.locator('tbody tr:first-child td:last-child .cell.good').count()).toBe(0)

  await openView(page, 'audit')
  await page.getByRole('link', { name: String(undoneRevision), exact: true }).click()
  await getButton(page, 'Undo this…').click()
  const newerRevision = await savePolicy(buildPinPolicy('other', 'glm-5.3', { roles: ['planner'] }), undoneRevision)
  await page.keyboard.press('r')
  await getButton(page, `Also undo revision ${newerRevision}`).click()
  await waitForText(page, `This also undoes revision ${newerRevision}`)
})
