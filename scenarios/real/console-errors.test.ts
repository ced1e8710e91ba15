import { readFileSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { expect, onTestFinished, test } from 'vitest'
import { buildPinPolicy, REPO } from '../../world/actors/requests.ts'
import { OPERATOR_TOKEN } from '../../world/actors/secrets.ts'
import { startConsoleFixture } from './support/console-fixture.ts'
import {
  adoptPolicies,
  browser,
  checkAccessibility,
  getButton,
  openConsole,
  openView,
  provider,
  submitAction,
  waitForText,
} from './support/console-page.ts'

test('disabled writes, a broken audit chain and an unknown repository each show a hint; the page cannot be framed', async () => {
  const fixture = await startConsoleFixture(provider.url, [REPO], { HYDRAFLOW_OPERATOR_TOKEN: '' })
  fixture.writeHistory(REPO, 2, 3)
  const page = await openConsole(fixture, { repo: REPO, routingView: 'policies', routingSelection: 'rule-1' })
  await waitForText(page, 'Read-only (no-operator-identity)')
  await waitForText(page, 'HYDRAFLOW_OPERATOR_TOKEN, and restart')
  await getButton(page, 'Disable…').click()
  await waitForText(page, 'Valid, but read-only')
  expect([await getButton(page, 'Save').isDisabled(), await page.getByLabel('Operator token').count()]).toEqual([
    true,
    0,
  ])
  await getButton(page, 'Cancel').click()

  const { audit } = fixture.getPaths(REPO)
  writeFileSync(audit, readFileSync(audit, 'utf8').replace('alice', 'mallory'))
  await openView(page, 'audit')
  await waitForText(page, 'chain broken')
  await waitForText(page, 'hfroute policy repair')
  await page.getByRole('link', { name: '2', exact: true }).click()
  expect(await getButton(page, /[Rr]oll|Undo/).count()).toBe(0)
  await checkAccessibility(page, 'broken-chain')

  await openView(page, 'overview')
  await waitForText(page, '1 policy workspace is damaged')
  await page.getByRole('alert').getByRole('link', { name: REPO }).click()
  await waitForText(page, 'Edits are refused (audit-chain-broken)')
  await page.goto(fixture.buildUrl({ routingView: 'policies' }))
  await page.getByRole('row', { name: REPO }).getByText('history damaged').waitFor()

  await page.goto(fixture.buildUrl({ repo: 'acme/projekt-x', routingView: 'live' }))
  await waitForText(page, 'Unknown repository acme/projekt-x')
  await page.goto(fixture.buildUrl({ repo: REPO.replace('/', '-') }))
  await page.waitForURL(/repo=acme%2F/)
  expect(await page.getByRole('option').allInnerTexts()).toEqual(['All repositories', REPO])
  await waitForText(page, 'Effective routes')

  const framingServer = createServer((_, response) =>
    response.end(`<!doctype html><iframe src="${fixture.buildUrl()}"></iframe>`),
  )
  await new Promise<void>((resolve) => framingServer.listen(0, '127.0.0.1', resolve))
  const framingPage = await browser.newPage()
  const cspViolation = framingPage.waitForEvent('console', (message) => message.text().includes('frame-ancestors'))
  await framingPage.goto(`http://127.0.0.1:${framingServer.address().port}`)
  await cspViolation.finally(() => framingServer.close())
  expect(await framingPage.frameLocator('iframe').locator('#root').count()).toBe(0)
})

test('a partial rollback, a failing provider and a corrupt snapshot each show their cause', async () => {
  const failingProvider = createServer((_, response) => response.writeHead(529).end())
  await new Promise<void>((resolve) => failingProvider.listen(0, '127.0.0.1', resolve))
  onTestFinished(() => failingProvider.close().closeAllConnections())
  const fixture = await startConsoleFixture(
    `http://127.0.0.1:${failingProvider.address().port}`,
    [REPO],
    {},
    { GATEWAY_GOVERNED_REPOS: REPO },
  )
  await adoptPolicies(fixture, [buildPinPolicy('cheap-explorers', 'glm-5.3', { roles: ['explorer'] })])
  const page = await openConsole(fixture, { repo: REPO })
  await page.getByRole('link', { name: 'Enforcement needs attention' }).click()
  await waitForText(page, `${REPO} is half rolled back`)
  await checkAccessibility(page, 'half-rolled-back')
  await getButton(page, 'Arm canary…').click()
  await submitAction(page, 'Arm', OPERATOR_TOKEN)
  await waitForText(page, 'requires policy')

  await Promise.all([1, 2, 3].map(() => fixture.startAgent(REPO, 'explorer').finished))
  await openView(page, 'accounts')
  await page.getByRole('row', { name: 'legacy-zai-harness' }).getByText('degraded').waitFor()
  await checkAccessibility(page, 'degraded')
  await openView(page, 'live')
  await waitForText(page, '529')
  await checkAccessibility(page, 'failing')

  writeFileSync(fixture.getPaths(REPO).snapshot, '{"revision": ')
  for (const view of ['effective', 'policies', 'audit', 'canary']) {
    await openView(page, view)
    await waitForText(page, 'hfroute policy repair')
    expect(await getButton(page, /New policy|[Rr]oll/).count()).toBe(0)
    await checkAccessibility(page, `corrupt-${view}`)
  }
  await page.goto(fixture.buildUrl({ routingView: 'policies' }))
  await page.getByRole('row', { name: `${REPO} damaged unknown unknown unknown` }).waitFor()
  await fixture.runCommand('policy', 'repair')
  await page.getByRole('link', { name: REPO, exact: true }).click()
  await page.getByRole('link', { name: 'cheap-explorers' }).waitFor()
})

test('a wrong control token is named, and a form stays usable while the factory is down', async () => {
  const fixture = await startConsoleFixture(provider.url, [REPO], { HYDRAFLOW_GATEWAY_CONTROL_TOKEN: 'not-the-token' })
  const page = await openConsole(fixture, { repo: REPO, routingView: 'spend' })
  await page.getByRole('banner').getByText('Wrong control token').waitFor()
  await waitForText(page, 'Wrong control token: cannot read the spend')

  await openView(page, 'policies')
  await getButton(page, 'New policy').click()
  await page.keyboard.type('glm-')
  await fixture.factory.stop()
  await waitForText(page, 'Not connected')
  await page.keyboard.type('53')
  expect(await page.getByLabel('Id', { exact: true }).inputValue()).toBe('glm-53')
  expect(await getButton(page, 'Save').isDisabled()).toBe(true)
})
