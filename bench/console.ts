// Measures the render time of each console view in Chromium, against a real factory and gateway, by workspace size
// and for a large fleet. Usage: node bench/console.ts [workspaces] [fleet] [--rows 1000000]
import { parseArgs } from 'node:util'
import type { Page } from 'playwright-core'
import { launchChromium } from '../scenarios/real/support/chromium.ts'
import { startConsoleFixture } from '../scenarios/real/support/console-fixture.ts'
import { startProvider } from '../scenarios/real/support/fleet.ts'
import { releaseResources } from '../scenarios/real/support/hfroute.ts'
import { VIEW_LABELS } from '../src/console/labels.ts'
import { VIEWS } from '../src/console/state/url-state.ts'
import { startLargeFleet } from './console-fleet.ts'

const RUN_COUNT = 5
const WORKSPACES = [
  { repo: 'acme/small', title: '20 policies', policies: 20, revisions: 30 },
  { repo: 'acme/wide', title: '1,000 policies', policies: 1000, revisions: 30 },
  { repo: 'acme/old', title: '10,000 revisions of 20', policies: 20, revisions: 10_000 },
]

interface Step {
  /** Selects the control to click or, if `text` is set, to type into. */
  selector: string
  text?: string
  /** The step ends at the first frame in which this selector matches and no element is `aria-busy`. */
  readySelector: string
}

/** Measures `step` inside the page, from the input event to the frame, to exclude Playwright's own latency. */
const measureStepMs = (page: Page, step: Step): Promise<number> =>
  page.evaluate(async ({ selector, text, readySelector }) => {
    const control = document.querySelector(selector) as HTMLElement
    const startMs = performance.now()
    if (text === undefined) control.click()
    else {
      control.focus()
      document.execCommand('insertText', false, text)
    }
    do await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)))
    while (!document.querySelector(readySelector) || document.querySelector('[aria-busy]'))
    if (document.querySelector('[role=alert]'))
      throw new Error(`the page showed an alert after the step on ${selector}`)
    return performance.now() - startMs
  }, step)

const buildOpenViewStep = (view: string): Step => ({
  selector: `nav a[href*="routingView=${view}"]`,
  readySelector: 'main .panel',
})
const FLEET_STEPS: Record<string, Step & { title: string }> = {
  agents: { title: 'Sort the agents', selector: 'th button', readySelector: '[aria-sort=ascending]' },
  spend: { title: 'Spend by agent run', selector: '.segments button:last-child', readySelector: 'main table' },
  budgets: { title: 'A budget with its chart', selector: 'a[href*=each-issue]', readySelector: '.chart' },
}
const ID_FIELD_SELECTOR = 'fieldset[aria-label=Policy] input'

type Durations = Array<[step: string, durationMs: number]>

async function measureSteps(page: Page, url: string, hasRepository: boolean): Promise<Durations> {
  const durations: Durations = []
  const recordStep = async (name: string, step: Step) => durations.push([name, await measureStepMs(page, step)])
  await page.goto(url)
  await page.locator('main .panel').first().waitFor()
  for (const view of VIEWS) {
    // Start from a view that shares no query with `view`, so that the measurement includes all of its requests.
    await measureStepMs(page, buildOpenViewStep(view === 'canary' ? 'spend' : 'canary'))
    await recordStep(`Open ${VIEW_LABELS[view].title}`, buildOpenViewStep(view))
    if (!hasRepository) {
      const step = FLEET_STEPS[view]
      if (step) await recordStep(step.title, step)
      continue
    }
    if (view === 'effective') await recordStep('Select a cell', { selector: '.cell', readySelector: '.lead' })
    if (view === 'audit')
      await recordStep('Older history', { selector: 'main footer > :last-child', readySelector: 'main table' })
  }
  if (!hasRepository) return durations
  await measureStepMs(page, buildOpenViewStep('policies'))
  await recordStep('A key in the filter', { selector: '[type=search]', text: '1', readySelector: 'main table' })
  await measureStepMs(page, { selector: '[aria-keyshortcuts=n]', readySelector: ID_FIELD_SELECTOR })
  await recordStep('A key in the form', { selector: ID_FIELD_SELECTOR, text: 'a', readySelector: ID_FIELD_SELECTOR })
  await recordStep('A key, to its preview (200 ms of it a pause)', {
    selector: ID_FIELD_SELECTOR,
    text: 'b',
    readySelector: '.halves .badge.good',
  })
  await page.getByRole('button', { name: 'Cancel' }).click()
  return durations
}

function formatCell(samples: number[]): string {
  const sorted = samples.toSorted((left, right) => left - right).map(Math.round)
  return `${sorted[Math.floor(RUN_COUNT / 2)]} (${sorted.at(-1)})`
}

/** Prints a column for each of `columns`. Each run measures all of them, so that CPU speed drift affects them equally. */
async function printMeasurements(columns: Array<{ title: string; measure(): Promise<Durations> }>): Promise<void> {
  const rows = new Map<string, number[][]>()
  for (let run = 0; run < RUN_COUNT; run += 1)
    for (const [index, { measure }] of columns.entries())
      for (const [name, durationMs] of await measure())
        rows.getOrInsertComputed(name, () => columns.map(() => []))[index]?.push(durationMs)
  console.log(`\n| Step | ${columns.map(({ title }) => title).join(' | ')} |\n|---|${'---:|'.repeat(columns.length)}`)
  for (const [name, row] of rows) console.log(`| ${name} | ${row.map(formatCell).join(' | ')} |`)
}

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { rows: { type: 'string', default: '1000000' } },
})
const isSelected = (name: string) => positionals.length === 0 || positionals.includes(name)
const [provider, browser] = await Promise.all([startProvider(), launchChromium()])
const page = await browser.newPage({ viewport: { width: 1280, height: 860 } })
console.log(`Milliseconds: the median (and worst) of ${RUN_COUNT}.`)

if (isSelected('workspaces')) {
  const fixture = await startConsoleFixture(
    provider.url,
    WORKSPACES.map(({ repo }) => repo),
  )
  for (const { repo, policies, revisions } of WORKSPACES) fixture.writeHistory(repo, policies, revisions)
  await printMeasurements(
    WORKSPACES.map(({ repo, title }) => ({
      title,
      measure: () => measureSteps(page, fixture.buildUrl({ repo, routingView: 'spend' }), true),
    })),
  )
  releaseResources()
}

if (isSelected('fleet')) {
  const rowCount = Number(values.rows)
  const fixture = await startLargeFleet(provider.url, rowCount)
  const title = `200 repositories, 1,000 leases, ${rowCount.toLocaleString('en')} rows`
  await printMeasurements([
    { title, measure: () => measureSteps(page, fixture.buildUrl({ routingView: 'spend' }), false) },
  ])
}

await browser.close()
provider.close()
releaseResources()
