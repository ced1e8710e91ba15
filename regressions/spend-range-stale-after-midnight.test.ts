// A spend view that stayed open past midnight kept the previous `since` date, so "Today" summed two days.
import { expect, test } from 'vitest'
import { createSession } from '../src/console/state/session.ts'

test('the date range advances on the first poll after midnight', async () => {
  let nowMs = Date.parse('2027-01-04T23:59:50Z')
  const requestedDates = []
  async function sendRequest({ path }) {
    if (path.includes('/spend')) requestedDates.push(new URLSearchParams(path).get('since'))
    return { status: 200, text: '{}' }
  }
  const session = createSession(
    { sendRequest, clock: { nowMs: () => nowMs, setTimeout: () => () => {} } },
    'routingView=spend&days=1',
  )
  session.setVisible(true)
  await new Promise(setImmediate)
  expect(requestedDates).toEqual(['2027-01-04'])

  nowMs += 30_000
  session.queries.spend.refresh()
  await new Promise(setImmediate)
  expect(requestedDates.at(-1)).toBe('2027-01-05')
})
