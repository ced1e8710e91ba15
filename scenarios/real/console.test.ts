import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { POLL_INTERVAL_MS } from '../../src/console/state/queries.ts'
import { VIEWS } from '../../src/console/state/url-state.ts'
import { buildPinPolicy, REPO } from '../../world/actors/requests.ts'
import { OPERATOR_TOKEN } from '../../world/actors/secrets.ts'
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

const MARKUP = '<img src=x onerror=alert(1)><b>bold</b>'

test('create, preview, save, a conflict between two tabs, rollback and reload; browser-never-stores-token', async () => {
  const fixture = await startConsoleFixture(provider.url, [REPO, 'acme/other'])
  const page = await openConsole(fixture)
  await openView(page, 'policies')
  await checkAccessibility(page, 'summary')
  await page.getByRole('link', { name: REPO }).click()
  await waitForText(page, 'No policy has been written')

  await page.keyboard.press('n')
  await page.keyboard.type('Cheap Explorers')
  await waitForText(page, /needs an id of lowercase letters/)
  await page.getByLabel('Id', { exact: true }).fill('cheap-explorers')
  await page.getByLabel('Priority').fill('high')
  await waitForText(page, 'Must be an integer')
  expect(await getButton(page, 'Save').isDisabled()).toBe(true)
  await page.getByLabel('Priority').fill('5')
  await page.getByLabel('explorer', { exact: true }).check()
  await page.getByRole('combobox', { name: 'Provider' }).selectOption('zai-harness')
  await waitForText(page, '10 routes would be refused')
  await getButton(page, 'Add mapping').click()
  await page.getByLabel('Model to serve in mapping 1').fill('glm-5.3')
  await waitForText(page, '8 routes would be refused')
  await checkAccessibility(page, 'editor')
  await submitAction(page, 'Save', 'hfop_wrong')
  await waitForText(page, 'did not accept that token')
  await submitAction(page, 'Save', OPERATOR_TOKEN)
  await waitForText(page, 'Saved as revision 1')

  const secondPage = await openConsole(fixture, {
    repo: REPO,
    routingView: 'policies',
    routingSelection: 'cheap-explorers',
  })
  await getButton(secondPage, 'Edit').click()
  await secondPage.getByLabel('planner', { exact: true }).check()
  await waitForText(secondPage, '12 routes move')
  await secondPage.getByLabel('Priority').fill('6')
  await waitForText(secondPage, 'Ready')
  // Block the polling of `secondPage`, so that it learns of the new revision only when its save is rejected.
  const blockedRoutes = []
  await secondPage.route(/\/policies\?/, (route) => void blockedRoutes.push(route))
  await getButton(page, 'Edit').click()
  await page.getByLabel('Priority').fill('9')
  await submitAction(page, 'Save')
  await waitForText(page, 'Saved as revision 2')
  const conflictResponse = secondPage.waitForResponse(/mutations/)
  await submitAction(secondPage, 'Save', OPERATOR_TOKEN)
  expect((await conflictResponse).status()).toBe(409)
  await waitForText(secondPage, 'Revision 2 was saved after this opened on revision 1')
  await secondPage.unrouteAll()
  expect(await getButton(secondPage, 'Save').isDisabled()).toBe(true)
  await checkAccessibility(secondPage, 'conflict')
  await waitForText(secondPage, 'Both changed Priority')
  expect(await getButton(secondPage, 'Rebase on revision 2').isDisabled()).toBe(true)
  await secondPage.getByLabel('Take theirs: 9').check()
  await getButton(secondPage, 'Rebase on revision 2').click()
  expect(await secondPage.getByLabel('Priority').inputValue()).toBe('9')
  await submitAction(secondPage, 'Save')
  await waitForText(secondPage, 'Saved as revision 3')

  await openView(page, 'audit')
  await waitForText(page, 'chain verified')
  await page.getByRole('link', { name: '2', exact: true }).click()
  expect([await page.locator('del').innerText(), await page.locator('ins').innerText()]).toEqual(['5', '9'])
  await checkAccessibility(page, 'audit')
  await getButton(page, 'Roll back to this…').click()
  await waitForText(page, '12 routes move')
  await checkAccessibility(page, 'rollback')
  await submitAction(page, 'Roll back')
  await waitForText(page, 'rollback to 2: cheap-explorers')
  const [saved] = JSON.parse(readFileSync(fixture.getPaths(REPO).snapshot, 'utf8')).policies
  expect([saved.priority, saved.match.roles]).toEqual([9, ['explorer']])

  const sessionState = await page.evaluate(() => [{ ...sessionStorage }, history.state, location.href, window.name])
  const storageState = await page.context().storageState({ indexedDB: true })
  expect(storageState).toEqual({ cookies: [], origins: [] })
  expect(JSON.stringify([sessionState, await page.content()])).not.toContain('hfop_')

  await page.keyboard.press('7')
  await waitForText(page, 'Effective routes')
  await page.keyboard.press('j')
  await page.keyboard.press('l')
  await page.reload()
  await waitForText(page, 'The policy maps no model to this capability')
  await waitForText(page, "Add the capability to the policy's “Models”")
  expect(new URL(page.url()).searchParams.get('routingSelection')).toBe('explorer|agentic|capability:high-reasoning')
  expect(await getButton(page, 'Forget token').count()).toBe(0)
  await checkAccessibility(page, 'effective')
  await page.goBack()
  await waitForText(page, 'chain verified')
})

test('arm, view traffic and disarm; then the gateway and the factory become unreachable', async () => {
  const fixture = await startConsoleFixture(provider.url, [REPO, 'acme/other'])
  const inherited = {
    id: 'house-default',
    match: { principal_ids: [MARKUP] },
    action: { allowed_patterns: ['claude-*'] },
  }
  await adoptPolicies(fixture, [buildPinPolicy('cheap-explorers', 'glm-5.3', { roles: ['explorer'] }), inherited])
  const page = await openConsole(fixture, { repo: REPO, routingView: 'policies', routingSelection: 'house-default' })
  await waitForText(page, 'Inherited, so read-only here')
  await waitForText(page, MARKUP)
  expect([await getButton(page, 'Edit').count(), await page.locator('main img, main b').count()]).toEqual([0, 0])
  await checkAccessibility(page, 'policies')

  await fixture.startAgent(REPO, 'planner').finished
  await openView(page, 'canary')
  await getButton(page, 'Arm canary…').click()
  await page.getByRole('dialog').getByText('Pinned', { exact: true }).waitFor()
  await page.keyboard.press('2')
  await page.keyboard.press('Escape')
  await page.getByRole('dialog').waitFor({ state: 'detached' })
  // The focus is back on the button that opened the dialog.
  await page.keyboard.press('Enter')
  await checkAccessibility(page, 'arming')
  await submitAction(page, 'Arm', OPERATOR_TOKEN)
  await waitForText(page, `Canary armed for ${REPO}`)
  expect((await fixture.startAgent(REPO, 'explorer').finished).stdout).toContain('answered 200')
  const streamingAgent = fixture.startAgent(REPO, 'explorer', 60_000)
  await streamingAgent.waitForOutput(/answered 200/)
  await page.keyboard.press('r')
  await waitForText(page, '33.3%')
  await checkAccessibility(page, 'canary')

  for (const [view, table] of [
    ['agents', 'Agents'],
    ['live', 'Requests'],
  ]) {
    await openView(page, view)
    await page.getByRole('table', { name: table, exact: true }).getByRole('link', { name: 'explorer' }).first().click()
    await page
      .getByRole('region', { name: 'Decision' })
      .getByRole('link', { name: 'cheap-explorers' })
      .first()
      .waitFor()
    await checkAccessibility(page, view)
  }
  await page.getByRole('table', { name: 'Requests' }).getByRole('link', { name: 'planner' }).click()
  await waitForText(page, 'no: policy is only observed')
  await waitForText(page, 'by the role’s provider setting or --provider')
  await streamingAgent.stop()
  await openView(page, 'spend')
  await getButton(page, 'Policy').click()
  await page.getByRole('cell', { name: 'cheap-explorers' }).waitFor()
  expect(await page.locator('.chart rect').count()).toBeGreaterThan(0)
  await checkAccessibility(page, 'spend')

  await fixture.gateway.stop()
  for (const view of ['agents', 'live', 'spend', 'budgets', 'accounts']) {
    await openView(page, view)
    await waitForText(page, 'Gateway unreachable: cannot read')
    await waitForText(page, 'hfroute gateway')
    expect(await page.locator('table, .empty').count()).toBe(0)
  }
  await checkAccessibility(page, 'gateway-down')
  await openView(page, 'canary')
  await getButton(page, 'Disarm…').click()
  await waitForText(page, `The gateway may still require policy for ${REPO}`)
  await submitAction(page, 'Disarm')
  await waitForText(page, 'Enforcing nothing')

  await openView(page, 'audit')
  await getButton(page, 'Preview rollback').waitFor()
  await fixture.factory.stop()
  await page.keyboard.press('r')
  await waitForText(page, 'chain not re-read')
  await waitForText(page, 'Cannot read the history')
  await waitForText(page, /adopt: /)
  expect(await getButton(page, /[Rr]oll/).count()).toBe(0)
  await checkAccessibility(page, 'factory-down')
  await openView(page, 'policies')
  await waitForText(page, 'Cannot read the policies')
  expect(await page.getByText('No policy has been written').count()).toBe(0)
})

test('the selection and the preview are in the viewport at any width, and a hidden page sends no request', async () => {
  const fixture = await startConsoleFixture(provider.url, [REPO])
  const policies = Array.from({ length: 60 }, (_, index) =>
    buildPinPolicy(`r${index}`, 'glm-5.3', { principal_ids: [`bot-${index}`] }),
  )
  await adoptPolicies(fixture, policies)
  const page = await openConsole(fixture, { repo: REPO, routingView: 'policies' })
  for (const width of [390, 1280]) {
    await page.setViewportSize({ width, height: 700 })
    const isInViewport = (name: string) =>
      page.getByRole('heading', { name, exact: true }).evaluate((heading) => {
        const { top, bottom } = heading.getBoundingClientRect()
        return top >= 0 && bottom <= innerHeight
      })
    await page.getByRole('link', { name: 'r30', exact: true }).click()
    expect(await isInViewport('r30')).toBe(true)
    await getButton(page, 'Disable…').click()
    await waitForText(page, 'Ready')
    expect(await isInViewport('Disable r30')).toBe(true)
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(width)
    await checkAccessibility(page, `disable-${width}`)
    await getButton(page, 'Cancel').click()
  }

  // Headless Chromium never hides a page, so the test overrides `visibilityState`.
  const setVisibility = (value: string) =>
    page.evaluate((value) => {
      Object.defineProperty(document, 'visibilityState', { value, configurable: true })
      document.dispatchEvent(new Event('visibilitychange'))
    }, value)
  await setVisibility('hidden')
  await expect(page.waitForRequest(/api/, { timeout: POLL_INTERVAL_MS.policy + 1000 })).rejects.toThrow('Timeout')
  await Promise.all([page.waitForRequest(/policies/, { timeout: POLL_INTERVAL_MS.policy }), setVisibility('visible')])
})

test('with 1,000 policies, or 10,000 revisions, every view renders a bounded number of elements and edits still work', async () => {
  const fixture = await startConsoleFixture(provider.url, [REPO, 'acme/old'])
  fixture.writeHistory(REPO, 1000, 2)
  fixture.writeHistory('acme/old', 20, 10_000)
  const page = await openConsole(fixture, { repo: REPO })
  for (const repo of [REPO, 'acme/old']) {
    await page.getByLabel('Repository', { exact: true }).selectOption(repo)
    for (const view of VIEWS) {
      await openView(page, view)
      await page.waitForFunction(() => !document.querySelector('[aria-busy]'))
      expect(await page.getByRole('alert').allInnerTexts()).toEqual([])
      expect(await page.locator('*').count()).toBeLessThan(1500)
    }
  }

  await openView(page, 'audit')
  await getButton(page, 'Older').waitFor()
  await page.keyboard.press(']')
  await page.getByRole('link', { name: '9975', exact: true }).waitFor()
  await page.getByLabel('Revision to roll back to').fill('17')
  await page.keyboard.press('Enter')
  await submitAction(page, 'Roll back', OPERATOR_TOKEN)
  await waitForText(page, 'rollback to 17: 20 policies')

  await page.goto(fixture.buildUrl({ repo: REPO, routingView: 'policies', routingSelection: 'rule-777' }))
  await page.getByRole('link', { name: 'rule-777' }).waitFor()
  await checkAccessibility(page, 'many-policies')
  await page.getByLabel('Filter policies').fill('rule-99 ')
  await page.getByRole('link', { name: 'rule-999' }).click()
  await getButton(page, 'Disable…').click()
  await submitAction(page, 'Save', OPERATOR_TOKEN)
  await waitForText(page, 'Saved as revision 3')
})
