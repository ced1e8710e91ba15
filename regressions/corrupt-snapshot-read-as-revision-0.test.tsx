// On a corrupt snapshot, the console's canary view showed "revision 0" and omitted the repair command.
import { createElement } from 'react'
import { renderToStaticMarkup } from 'react-dom/server'
import { expect, test } from 'vitest'
import { SessionContext } from '../src/console/components/session.tsx'
import { createSession } from '../src/console/state/session.ts'
import { BlastRadiusSection } from '../src/console/views/blast-radius.tsx'

test('the blast radius of a corrupt snapshot shows the repair command and no revision number', async () => {
  const radius = { snapshot_state: 'corrupt', revision: 0, counts: { refuse: 0, move: 0, pin: 0 }, rows: [] }
  const sendRequest = async () => ({ status: 200, text: JSON.stringify(radius) })
  const session = createSession(
    { sendRequest, clock: { nowMs: () => 0, setTimeout: () => () => {} } },
    'repo=a/b&routingView=canary',
  )
  session.setVisible(true)
  await new Promise(setImmediate)

  const html = renderToStaticMarkup(
    createElement(SessionContext, { value: session }, createElement(BlastRadiusSection)),
  )

  expect(html).toContain('hfroute policy repair')
  expect(html).not.toContain('revision')
})
