import { expect, test } from 'vitest'
import * as library from './index.ts'

test('the library keeps every value that 0.1.0 exported', () => {
  const releasedNames = `Failure SpawnRefused canonicalRepo createFactory createGateway explain hashPolicies nodePorts
    receiptLine routeContextSchema routingPolicySchema validatePolicies`
  expect(Object.keys(library)).toEqual(expect.arrayContaining(releasedNames.split(/\s+/)))
})
