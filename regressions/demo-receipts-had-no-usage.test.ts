// The demo set its clock back after the gateway had started, so every key appeared to predate the gateway's usage
// totals.
import { afterAll, expect, test } from 'vitest'
import { REPOSITORY_ROOT } from '../scenarios/real/support/build.ts'
import { createTempDirectory, releaseResources, startProgram } from '../scenarios/real/support/hfroute.ts'

afterAll(releaseResources)

test('a receipt in the demo without --once includes tokens and cost', async () => {
  const argv = [process.execPath, 'src/cli/main.ts', 'demo']
  const demo = startProgram(argv, { cwd: REPOSITORY_ROOT, env: { TMPDIR: createTempDirectory() } })
  const [receipt] = await demo.waitForOutput(/receipt: .*\n/)
  await demo.stop()

  expect(receipt).toMatch(/tokens \d+ in, .* cost \$/)
})
