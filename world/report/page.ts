import { html, raw } from 'hono/html'
import { compareStrings } from '../../src/protocol/text.ts'
import type { RunId } from '../explore/plan.ts'
import type { Run } from '../run.ts'
import type { NamedScenario } from '../scenario.ts'
import { describeAdr, describeRunId, describeViolation } from './failure.ts'
import { PAGE_STYLE } from './page-style.ts'
import { buildSteps, describeChoices, type Step } from './timeline.ts'

/** Renders a self-contained HTML page with one column per host and one row per step. */
export function renderTimelinePage(scenario: NamedScenario, id: RunId, run: Run): string {
  const events = buildSteps(run)
  const hosts = [...new Set(events.flatMap(({ host, to }) => (host === 'scenario' ? [] : [host, to ?? host])))]
  // Order clients first and providers last, so that most arrows are short.
  const getHostRank = (hostName: string) =>
    hostName.endsWith('.test') ? 3 : ['factory', 'gateway'].indexOf(hostName) + 1
  hosts.sort((left, right) => getHostRank(left) - getHostRank(right) || compareStrings(left, right))
  const status = run.violation ? 'FAIL' : 'PASS'
  const rows = events.map((step) => renderRow(step, hosts, step.isViolation && step === events.at(-1)))

  return String(html`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="content-security-policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>${status} ${scenario.name}</title>
<style>${raw(PAGE_STYLE)}</style>
<header>
  <h1><span class="${status}">${status}</span> ${scenario.name} <small>${describeRunId(id)} · ${describeAdr(scenario)}</small></h1>
  <p>${scenario.guarantee}</p>
  ${run.violation ? html`<pre>${describeViolation(run).join('\n')}</pre>` : ''}
  <p class="choices">${describeChoices(run.choices)}${run.violation ? html` · <a href="#failing">go to the failing step</a>` : ''}</p>
</header>
<main style="--host-count: ${Math.max(hosts.length, 1)}">
  <div class="row heads"><span></span><div>${hosts.map((hostName) => html`<b>${hostName}</b>`)}</div></div>
  ${rows}
</main>
</html>
`)
}

/** Each host spans two grid columns, with its lifeline between them. */
function renderRow(step: Step, hosts: string[], isFailingStep: boolean) {
  const { number, atMs, kind, host, to, sender, receiver } = step
  const processNames = [sender, receiver].filter((name) => name?.endsWith(']'))
  const text = [...processNames, step.text].join(' · ')
  const [from, target] = [host, to ?? host].map((hostName) => hosts.indexOf(hostName) * 2 + 2) as [number, number]
  const isArrow = from !== target
  const shape = isArrow ? `arrow ${from < target ? 'right' : 'left'}` : `mark ${host === 'scenario' ? 'aside' : kind}`
  const span = isArrow ? `${Math.min(from, target)} / ${Math.max(from, target)}` : `${Math.max(from, 1)} / -1`
  return html`<div class="row${step.isViolation ? ' violation' : ''}"${isFailingStep ? raw(' id="failing"') : ''}><span>${number} · ${atMs} ms</span><div><p class="${shape}" style="grid-column: ${span}"><i>${text}</i></p></div></div>
`
}
