import assert from 'node:assert/strict'
import { getSettingsPath } from '../../src/factory/settings/settings.ts'
import { buildPinPolicy, DATA_ROOT, scenario } from '../../world/index.ts'

const SETTINGS_CORRUPTIONS: Record<string, (text: string) => string> = {
  empty: () => '',
  'cut before the dial': (text) => text.slice(0, text.indexOf('"gateway_enforcement')),
  'the dial given twice': (text) => text.replace(/\}\s*$/, ', "gateway_enforcement_canary_repo": "" }'),
  'the dial misspelt': (text) => text.replace('canary_repo', 'canary_rpeo'),
}

export default scenario({
  guarantee: 'A corrupt hfroute.json rejects the spawn; it is never treated as a disarmed canary.',
  adr: ['0141 D5'],
  seeds: 2,
  async run({ factory, agents, upstream, choose }) {
    await factory.save(buildPinPolicy('all', 'glm-5.3'))
    await factory.arm()
    const path = getSettingsPath(DATA_ROOT)
    const validSettings = factory.host.files.read(path) ?? ''
    const corruptSettings = SETTINGS_CORRUPTIONS[choose.each('damage', Object.keys(SETTINGS_CORRUPTIONS))]

    factory.host.files.write(path, corruptSettings?.(validSettings) ?? '')
    await assert.rejects(factory.spawn(), /hfroute\.json/)
    assert.equal(agents.launched.length, 0)

    factory.host.files.write(path, `\ufeff// mended\r\n${validSettings}`)
    await factory.spawn()
    assert.equal(upstream.requests[0]?.model, 'glm-5.3')
  },
})
