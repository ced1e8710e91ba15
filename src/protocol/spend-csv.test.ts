import { expect, test } from 'vitest'
import { formatCsvText, formatSpendCsv } from './spend-csv.ts'

const FORMULAS = ['=1+1', '+1', '-1', '@SUM(A1)', ' =1', '＝1']
const VALUES = ['007', '1e5', '1/2', '50%', 'MAR-1', '2-june', 'sept2', 'True', '#N/A']

test.each([...FORMULAS, ...VALUES])('%j gets one apostrophe, so that a spreadsheet keeps it as text', (text) =>
  expect(formatCsvText(text)).toBe(`"'${text}"`),
)

test.each([
  ['planner', 'planner'],
  ['acme-api#12', 'acme-api#12'],
  ['marketing-2', 'marketing-2'],
  ['01MBRH5C6BC7JPRTMJPWWK8NM9', '01MBRH5C6BC7JPRTMJPWWK8NM9'],
  ['équipe, "x"', '"équipe, ""x"""'],
  ['a;=1+1', `"a;'=1+1"`],
  ['', ''],
])('%j is written as %s', (text, expected) => expect(formatCsvText(text)).toBe(expected))

test('a control character cannot start a field or a row', () =>
  expect(formatCsvText('\t=1\r\n=2')).not.toMatch(/[\t\r\n]/))

test('a day stays a date, and amounts are plain decimals', () => {
  const group = { key: '2027-01-04', total_cost_usd: 1200, cost_usd: 1199.9999999, estimated_cost_usd: 1e-7 }
  const [, row] = formatSpendCsv({ query: { by: 'day' }, groups: [group] })
  expect(row).toMatch(/^2027-01-04,.*,1199\.9999999,0\.0000001,1200$/)
})
