// With a slug in `gateway_enforcement_canary_repo`, the policy commands printed only "not armed" and did not report the
// invalid value.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { expect, onTestFinished, test, vi } from 'vitest'
import { openTarget } from '../src/cli/policy/target.ts'

test.each([
  ['a-b', true],
  ['a/typo', true],
  ['A/B', false],
  ['', false],
])('a canary setting of "%s" causes a warning: %s', async (canarySetting, shouldWarn) => {
  const dataRoot = mkdtempSync(join(tmpdir(), 'hfroute-dial-'))
  const writeSpy = vi.spyOn(process.stderr, 'write').mockReturnValue(true)
  onTestFinished(() => {
    writeSpy.mockRestore()
    rmSync(dataRoot, { recursive: true })
  })
  const settings = { repos: { 'a/b': {} }, gateway_enforcement_canary_repo: canarySetting }
  writeFileSync(join(dataRoot, 'hfroute.json'), JSON.stringify(settings))

  await openTarget({ dataRoot })

  expect(writeSpy.mock.calls.join().includes('arms nothing')).toBe(shouldWarn)
})
