import assert from 'node:assert/strict'
import { addRepository, readSettings } from '../../src/factory/settings/settings.ts'
import { DATA_ROOT, REPO, scenario } from '../../world/index.ts'

export default scenario({
  guarantee: 'Concurrent edits of hfroute.json lose no update, so an `init` cannot undo a `disarm`.',
  adr: ['0141 D5'],
  async run({ factory, choose, race }) {
    await factory.arm()
    const commandCount = choose.between('commands', 2, 5)

    await race<unknown>(commandCount, (index) =>
      index === 0
        ? factory.disarm()
        : factory.host.run((ports) => addRepository(ports, DATA_ROOT, `acme/repo-${index}`)),
    )

    const settings = await factory.host.run(({ disk }) => readSettings(disk, DATA_ROOT))
    assert.equal(settings.gateway_enforcement_canary_repo, '')
    assert.equal(Object.keys(settings.repos).filter((name) => name !== REPO).length, commandCount - 1)
  },
})
