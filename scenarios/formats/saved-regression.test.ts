import { test } from 'vitest'
import { checkRegression } from '../../world/index.ts'

test('a regression file saved by 0.1.0 replays', () =>
  checkRegression('fixtures/formats/0.1.0/regression/revoke-survives-crash.json'))
