// Over HTTP, a misspelt key inside a policy produced the hint "use one of: " with an empty list.
import { expect, test } from 'vitest'
import { mutationSchema } from '../src/factory/workspace/mutation.ts'
import { validateDocument } from '../src/io/document/validate.ts'

test.each([
  [{ policy: { id: 'a', priorty: 1 } }, 'did you mean priority?'],
  [{ policies: [{ id: 'a', match: { role: [] } }] }, 'did you mean roles?'],
  [{ policy: { id: 'a', roles: [] } }, 'move it under policy.match'],
])('%j produces the hint: %s', (fields, hint) => {
  const value = { kind: 'apply', expected_revision: 0, ...fields }

  expect(() => validateDocument({ value, getSourceLocation: () => 'body' }, mutationSchema)).toThrow(
    expect.objectContaining({ hint }),
  )
})
