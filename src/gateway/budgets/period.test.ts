import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { createCalendar } from './period.ts'

test.each([
  ['month', 'UTC', '2028-02-29T23:59:59.999Z', '2028-02-01T00:00', '2028-03-01T00:00'],
  ['week', 'UTC', '2030-01-06T23:59:59.999Z', '2029-12-31T00:00', '2030-01-07T00:00'],
  ['month', 'Asia/Kathmandu', '2030-01-31T18:15:00.000Z', '2030-01-31T18:15', '2030-02-28T18:15'],
  ['week', 'America/New_York', '2030-03-10T12:00:00.000Z', '2030-03-04T05:00', '2030-03-11T04:00'],
  // This day has no midnight: it starts at 01:00.
  ['day', 'America/Sao_Paulo', '2018-11-04T12:00:00.000Z', '2018-11-04T03:00', '2018-11-05T02:00'],
  // The clock went back from 00:01 to 23:01, so this instant has the previous day's date.
  ['day', 'America/St_Johns', '2010-11-07T02:45:00.000Z', '2010-11-07T02:30', '2010-11-08T03:30'],
])('the %s in %s that contains %s', (unit, timeZone, timestamp, start, end) => {
  expect(createCalendar(unit, timeZone)(timestamp)).toMatchObject({ start: `${start}:00.000Z`, end: `${end}:00.000Z` })
})

test('periods contain their timestamp and adjoin, in every time zone', async () => {
  const date = fc.date({ min: new Date('2005-01-01'), max: new Date('2040-01-01'), noInvalidDate: true })
  const property = fc.property(
    fc.constantFrom('day', 'week', 'month'),
    fc.constantFrom(...Intl.supportedValuesOf('timeZone')),
    date,
    (unit, timeZone, time) => {
      const getPeriod = (timeMs) => createCalendar(unit, timeZone)(new Date(timeMs).toISOString())
      const { startMs, endMs } = getPeriod(time.getTime())
      expect(startMs <= time.getTime() && time.getTime() < endMs).toBe(true)
      expect([getPeriod(startMs - 1).endMs, getPeriod(endMs).startMs]).toEqual([startMs, endMs])
    },
  )
  await fc.assert(property, { seed: 1, numRuns: 300 })
})
