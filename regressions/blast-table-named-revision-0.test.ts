// On a corrupt snapshot, `canary blast-radius` and `canary arm` printed "revision 0", which denotes an empty policy
// set.
import { expect, test } from 'vitest'
import { describeBlastRadius } from '../src/cli/enforcement/blast-table.ts'

test('the blast radius of a corrupt snapshot shows no revision number', () => {
  const radius = {
    repo: 'a/b',
    snapshot_state: 'corrupt',
    revision: 0,
    counts: { refuse: 0, move: 0, pin: 0 },
    rows: [],
  }
  expect(describeBlastRadius(radius)[0]).toMatch(/^Blast radius of a\/b while its policies are damaged:/)
})
