import { expect, test } from 'vitest'
import { getOperatorId, getOperatorToken, isLoopback, isLoopbackHostHeader } from './write-gate.ts'

test.each(['localhost', 'LOCALHOST', 'localhost.localdomain', '127.0.0.1', '127.255.0.9', '::1', '::ffff:127.0.0.1'])(
  '%s is loopback',
  (host) => expect(isLoopback(host)).toBe(true),
)

test.each([
  '',
  '0.0.0.0',
  '::',
  '128.0.0.1',
  '::ffff:10.0.0.1',
  '::127.0.0.1',
  '127.0.0.1.example',
  'localhost.example',
])('"%s" is not loopback', (host) => expect(isLoopback(host)).toBe(false))

test('the port of a Host header is ignored', () => {
  expect(['localhost', 'localhost:5555', '[::1]', '[::1]:5555'].map(isLoopbackHostHeader)).not.toContain(false)
  expect(
    [undefined, 'example:5555', 'example@localhost', 'localhost:1@example'].map(isLoopbackHostHeader),
  ).not.toContain(true)
})

test('the actor is trimmed, truncated and redacted', () => {
  const getActor = (HYDRAFLOW_OPERATOR_ID) => getOperatorId({ HYDRAFLOW_OPERATOR_ID })
  expect([undefined, '  ', ' alice\n'].map(getActor)).toEqual(['operator', 'operator', 'alice'])
  expect(getActor('\u{1f600}'.repeat(70))).toBe('\u{1f600}'.repeat(64))
  expect(getActor(`${'x'.repeat(50)} hfop_${'s'.repeat(43)}`)).not.toContain('hfop_')
})

test('a blank operator token is treated as unset', () => {
  expect(getOperatorToken({ HYDRAFLOW_OPERATOR_TOKEN: ' \r\n' })).toBeNull()
})
