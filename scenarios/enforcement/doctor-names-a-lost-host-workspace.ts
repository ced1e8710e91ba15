import assert from 'node:assert/strict'
import { runDiagnostics } from '../../src/factory/doctor/diagnostics.ts'
import { DATA_ROOT, scenario } from '../../world/index.ts'
import { buildGuardrail, HOST } from './_support.ts'

export default scenario({
  guarantee:
    'doctor reports a host workspace that spawns have cited and that no longer exists, even after more spawns.',
  seeds: 1,
  async run({ factory }) {
    const getHostCheck = async () => {
      const checks = await factory.host.run((ports) => runDiagnostics({ dataRoot: DATA_ROOT, env: factory.env, ports }))
      return checks.find(({ name }) => name === 'host policy')
    }
    await factory.enforce()
    await factory.spawn()
    assert.equal(await getHostCheck(), undefined)
    await factory.save(buildGuardrail({ provider_lock: 'anthropic' }, {}), HOST)
    await factory.spawn()
    assert.equal((await getHostCheck())?.status, 'ok')

    const { snapshot, audit } = factory.getPaths(HOST)
    for (const path of [snapshot, audit]) factory.host.files.remove(path)
    await factory.spawn()

    const check = await getHostCheck()
    assert.deepEqual([check?.status, check?.detail.includes('revision 1')], ['warn', true])
  },
})
