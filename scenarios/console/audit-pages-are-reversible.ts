import assert from 'node:assert/strict'
import { REPO, scenario } from '../../world/index.ts'
import { generateSampleHistory } from '../workspace/_history.ts'
import { buildViewSearch, openTab } from './_tab.ts'

export default scenario({
  guarantee: 'Newer returns to the audit page that Older left, also from a short last page.',
  seeds: 1,
  async run(world) {
    const { factory } = world
    const history = [...generateSampleHistory(REPO, 1, 58)]
    factory.host.files.write(factory.getPaths().audit, history.map(({ line }) => line).join(''))
    factory.host.files.write(factory.getPaths().snapshot, history.at(-1)?.snapshot ?? '')
    const tab = await openTab(world, buildViewSearch('audit'))
    const pages: string[] = []
    for (const step of ['older', 'older', 'newer', 'newer', 'end']) {
      await tab.waitUntilLoaded()
      const { records = [], next_before } = tab.queries.audit.get().last?.data ?? {}
      pages.push(`${records.at(-1)?.payload.new_revision} to ${records[0]?.payload.new_revision}`)
      if (step === 'older') tab.showOlderPage(next_before ?? 0)
      if (step === 'newer') tab.showNewerPage(0)
    }
    assert.deepEqual(pages, ['58 to 34', '33 to 9', '8 to 1', '33 to 9', '58 to 34'])
  },
})
