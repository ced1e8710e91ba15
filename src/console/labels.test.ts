import { expect, test } from 'vitest'
import { ACCOUNT_MESSAGES, DECISION_HINTS } from '../factory/policy/messages.ts'
import { replaceFieldNames } from './labels.ts'

test('a hint names form labels instead of policy fields', () => {
  const messages = [...Object.values(DECISION_HINTS), ...Object.values(ACCOUNT_MESSAGES)]
  const remainingNames = messages.flatMap((message) => replaceFieldNames(message).match(/\w+_\w+/g) ?? [])
  expect(new Set(remainingNames)).toEqual(new Set(['gateway_accounts']))
})

test.each(['check repo_ids in the accounts file', 'my-account_pool is invalid', 'test_adequacy'])(
  '%j is unchanged',
  (message) => expect(replaceFieldNames(message)).toBe(message),
)
