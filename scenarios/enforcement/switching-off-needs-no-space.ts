import assert from 'node:assert/strict'
import { readSettings } from '../../src/factory/settings/settings.ts'
import { catchCrash, DATA_ROOT, REPO, scenario } from '../../world/index.ts'
import { AUDIT_PATH, OTHER_REPO, SETTINGS_PATH } from './_support.ts'

// Edited by hand, so that no lock file or audit log exists, and with multi-byte characters before the switches.
const SETTINGS = `\ufeff{ // café\r
  "repos": { "${REPO}": {}, "${OTHER_REPO}": {} },\r
  "gateway_enforced_repos": [\r\n    "${OTHER_REPO}", // é\r\n    "${REPO}",\r\n  ],\r
  "gateway_enforcement_canary_repo": "${REPO}" // trial\r
}\r\n`

const EXPECTED_SWITCHES = {
  disarm: ['', [OTHER_REPO, REPO]],
  'disable one': [REPO, [OTHER_REPO]],
  'disable all': ['', []],
}

export default scenario({
  guarantee:
    'Switching off works on a full disk, atomically under a crash at any step, and switching on is refused there.',
  adr: ['0141 D5'],
  seeds: 2,
  async run({ factory, choose }) {
    const { host } = factory
    const readSwitches = async () => {
      const settings = await host.run(({ disk }) => readSettings(disk, DATA_ROOT))
      return [settings.gateway_enforcement_canary_repo, settings.gateway_enforced_repos]
    }
    host.files.write(SETTINGS_PATH, SETTINGS)
    const command = choose.each('command', ['disarm', 'disable one', 'disable all'] as const)
    const disableEnforcement = () =>
      command === 'disarm' ? factory.disarm() : factory.unenforce(command === 'disable one' ? [REPO] : undefined)
    const crash = host.faults.crashAnywhere()
    host.faults.fill()
    if (choose.each('inodes', ['free', 'exhausted']) === 'exhausted')
      host.faults.fail(({ call }) => call === 'lock', 'ENOSPC')

    await catchCrash(disableEnforcement())
    crash.stop()
    const textAfterCrash = host.files.read(SETTINGS_PATH)
    if (crash.injectedAt) await disableEnforcement()
    host.powerCut('all')

    assert.deepEqual(await readSwitches(), EXPECTED_SWITCHES[command])
    assert(
      [SETTINGS, host.files.read(SETTINGS_PATH)].includes(textAfterCrash),
      'hfroute.json was neither the old nor the new version',
    )
    assert.match(host.files.read(SETTINGS_PATH) ?? '', /café.*\/\/ trial/s)
    await assert.rejects(factory.arm(OTHER_REPO))
    assert.deepEqual([await readSwitches(), host.files.exists(AUDIT_PATH)], [EXPECTED_SWITCHES[command], false])
  },
})
