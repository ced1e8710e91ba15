// Consecutive spaces in a `Connection` header took quadratic time to parse, before authentication.
import { expect, test } from 'vitest'
import { parseRequestHeaders } from '../src/gateway/proxy/headers.ts'

test('a Connection header is parsed in linear time', () => {
  // Far above Node's header size limit, so that a quadratic parser would time out.
  const connection = `a${' '.repeat(10_000_000)}b , X-Hop\t,close`
  expect(parseRequestHeaders(['connection', connection, 'x-hop', '1', 'x-kept', '2']).forwarded).toEqual([
    'x-kept',
    '2',
  ])
})
