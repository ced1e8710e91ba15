import { mkdir, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import axe from 'axe-core'
import type { Browser, Page } from 'playwright-core'
import { afterAll, afterEach, beforeAll, expect } from 'vitest'
import { VIEW_LABELS } from '../../../src/console/labels.ts'
import type { View } from '../../../src/console/state/url-state.ts'
import { REPO } from '../../../world/actors/requests.ts'
import { launchChromium } from './chromium.ts'
import type { ConsoleFixture } from './console-fixture.ts'
import { startProvider } from './fleet.ts'
import { releaseResources } from './hfroute.ts'

export let browser: Browser
export let provider: Awaited<ReturnType<typeof startProvider>>
const pageErrors: string[] = []

beforeAll(async () => {
  ;[browser, provider] = await Promise.all([launchChromium(), startProvider()])
})

afterEach(async () => {
  await Promise.all(browser.contexts().map((context) => context.close()))
  releaseResources()
  expect(pageErrors.splice(0)).toEqual([])
})

afterAll(async () => {
  await browser.close()
  provider.close()
})

/** Opens the console at `query`. Any script error, CSP violation or cross-origin request fails the test. */
export async function openConsole(fixture: ConsoleFixture, query?: Record<string, string>): Promise<Page> {
  const page = await browser.newPage({ viewport: { width: 1280, height: 860 } })
  page.setDefaultTimeout(30_000)
  page.on('pageerror', (error) => pageErrors.push(String(error)))
  page.on('console', (message) => {
    // Chromium logs every API error response, and the tests cause several on purpose.
    const isApiError = message.location().url.includes('/api/') && message.text().startsWith('Failed to load resource')
    if (message.type() === 'error' && !isApiError) pageErrors.push(message.text())
  })
  page.on('request', (request) => {
    const url = request.url()
    if (!url.replace(/^blob:/, '').startsWith(fixture.factory.url) || url.includes('hfop_'))
      pageErrors.push(`requested ${url}`)
  })
  await page.goto(fixture.buildUrl(query))
  return page
}

export const getButton = (page: Page, name: string | RegExp) => page.getByRole('button', { name, exact: true })
export const waitForText = (page: Page, text: string | RegExp) => page.getByText(text).first().waitFor()
export const openView = (page: Page, view: View) =>
  page.getByRole('navigation').getByRole('link', { name: VIEW_LABELS[view].title }).click()

/**
 * Runs axe on `page` in both colour schemes. If `HFROUTE_SCREENSHOTS` names a directory, also saves screenshots there
 * as `name`.
 */
export async function checkAccessibility(page: Page, name: string) {
  await page.waitForFunction(() => !document.querySelector('[aria-busy]'))
  await page.evaluate(axe.source)
  for (const colorScheme of ['light', 'dark'] as const) {
    await page.emulateMedia({ colorScheme })
    const directory = process.env.HFROUTE_SCREENSHOTS
    if (directory) await page.screenshot({ path: join(directory, `${name}-${colorScheme}.png`) })
    const { violations } = await page.evaluate(() => globalThis.axe.run({ resultTypes: ['violations'] }))
    const seriousViolations = violations.filter(({ impact }) => impact === 'serious' || impact === 'critical')
    expect(seriousViolations.map(({ id, nodes }) => `${name}, ${colorScheme}: ${id} at ${nodes[0].html}`)).toEqual([])
  }
}

export async function submitAction(page: Page, action: string, token?: string) {
  if (token) await page.getByLabel('Operator token').fill(token)
  await getButton(page, action).click()
}

export async function adoptPolicies(fixture: ConsoleFixture, policies: object[]) {
  const { directory, snapshot } = fixture.getPaths(REPO)
  await mkdir(directory, { recursive: true })
  await writeFile(snapshot, JSON.stringify({ schema_version: 1, revision: 1, policies }))
  expect(await fixture.runCommand('policy', 'repair', '--adopt', '--repo', REPO)).toMatchObject({ code: 0 })
}
