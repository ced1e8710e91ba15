import { expect, test } from 'vitest'
import { parseBudgetsFile } from './budgets-file.ts'

test.each([
  'id: a\nlimit_usd: 1\n---\nid: b\nlimit_usd: 2\n',
  '- {id: a, limit_usd: 1}\r\n- {id: b, limit_usd: 2, period: Month}\r\n',
  '{"budgets": [{"id": "a", "limit_usd": 1}, {"id": "b", "limit_usd": 2},]} // two budgets',
  '{"schema_version": 1, "revision": 4, "budgets": [{"id": "a", "limit_usd": 1, "usage": []}, {"id": "b", "limit_usd": 2}]}',
])('reads two budgets from %j', (text) => {
  expect(parseBudgetsFile('b.yaml', text)).toMatchObject([
    { id: 'a', limit_usd: 1, period: 'month', time_zone: 'UTC', alert_percents: [80, 100] },
    { id: 'b', limit_usd: 2, period: 'month' },
  ])
})

test.each([
  ['id: a\nlimit_usd: -1', /^b\.yaml:2: limit_usd /],
  ['id: a\nlimit_usd: lots', /^b\.yaml:2: limit_usd /],
  ['id: a\nlimit_usd: .nan', /^b\.yaml:2: .*limit_usd/],
  ['id: a\nlimit_usd:', /^b\.yaml:2: .*limit_usd/],
  ['id: a\nperiod: day', /^b\.yaml:1: limit_usd /],
  ['id: a\nlimit_usd: 1\ntime_zone: Mars/Base', /^b\.yaml:3: time_zone /],
  ['budgets:\n  - id: a\n    limit_usd: 1\n    match: {repos: [x]}', /^b\.yaml:4: budgets\[0\]\.match\.repos /],
  ['- {id: a, limit_usd: 1}\n- {id: a, limit_usd: 2}', /^b\.yaml:2: the id a is repeated/],
  ['# nothing', /^b\.yaml is empty/],
])('refuses %j', (text, message) => {
  expect(() => parseBudgetsFile('b.yaml', text)).toThrow(message)
})
