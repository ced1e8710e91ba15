import { expect, test } from 'vitest'
import { buildSuggestionHint, findNearestName } from './suggest.ts'

const KNOWN_NAMES = ['roles', 'repo_ids', 'repo_classes', 'provider_lock', 'zai-harness']

test.each([
  ['role', 'roles'],
  ['rolse', 'roles'],
  ['providerLock', 'provider_lock'],
  ['repo', 'repo_ids'],
  ['repo_class', 'repo_classes'],
  ['zai', 'zai-harness'],
  ['colour', null],
  ['___', null],
  ['', null],
])('%j is nearest to %j', (input, name) => expect(findNearestName(input, KNOWN_NAMES)).toBe(name))

test('without a similar name, the hint lists the choices', () => {
  expect(buildSuggestionHint('x', ['hold', 'reject'])).toBe('use one of: hold, reject')
})
