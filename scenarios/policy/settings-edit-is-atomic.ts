import assert from 'node:assert/strict'
import { changeEnforcement } from '../../src/factory/operations/change-enforcement.ts'
import { addRepository, getSettingsPath, readSettings } from '../../src/factory/settings/settings.ts'
import type { Ports } from '../../src/ports.ts'
import { DATA_ROOT, REPO, scenario } from '../../world/index.ts'

const SETTINGS_PATH = getSettingsPath(DATA_ROOT)
const ARMED_SETTINGS = `{ // ours\r\n  "repos": { "${REPO}": {} },\r\n  "gateway_enforcement_canary_repo": "${REPO}"\r\n}\r\n`

export default scenario({
  guarantee: 'An edit of hfroute.json is atomic under a crash or error at any step, and a successful retry is durable.',
  adr: ['0141 D5'],
  sometimes: ['interrupted'],
  seeds: 3,
  async run({ factory: { host }, choose, reached }) {
    host.files.write(SETTINGS_PATH, ARMED_SETTINGS)
    const isDisarm = choose.each('edit', ['disarm', 'init']) === 'disarm'
    const editSettings = (ports: Ports): Promise<unknown> =>
      isDisarm
        ? changeEnforcement(
            { ports, dataRoot: DATA_ROOT },
            { change: { action: 'disarm' }, actor: 'alice', source: 'cli' },
          )
        : addRepository(ports, DATA_ROOT, 'a/b')
    const fault =
      choose.each('fault', ['crash', 'error']) === 'crash' ? host.faults.crashAnywhere() : host.faults.failAnywhere()

    await host.run(editSettings).catch((error: unknown) => assert.ok(fault.injectedAt, error as Error))
    fault.stop()
    if (fault.injectedAt) reached('interrupted')
    const textAfterFault = host.files.read(SETTINGS_PATH)

    await host.run(editSettings)
    host.powerCut('all')
    const settings = await host.run(({ disk }) => readSettings(disk, DATA_ROOT))
    assert.equal(settings.gateway_enforcement_canary_repo, isDisarm ? '' : REPO)
    assert.deepEqual(Object.keys(settings.repos), isDisarm ? [REPO] : [REPO, 'a/b'])
    assert.ok(
      textAfterFault === ARMED_SETTINGS || textAfterFault === host.files.read(SETTINGS_PATH),
      `hfroute.json is neither the old nor the new version: ${JSON.stringify(textAfterFault)}`,
    )
    assert.match(host.files.read(SETTINGS_PATH) ?? '', /^\{ \/\/ ours\r\n/)
  },
})
