import assert from 'node:assert/strict'
import { addAccount } from '../../src/factory/settings/add-account.ts'
import { readSettings } from '../../src/factory/settings/settings.ts'
import { listGatewayAccounts } from '../../src/factory/spawn/account-selection.ts'
import { DATA_ROOT, scenario } from '../../world/index.ts'

export default scenario({
  guarantee:
    'Adding an account is atomic under a crash at any step, and keeps the legacy accounts of a data root in use.',
  seeds: 1,
  async run({ factory, choose }) {
    const { host } = factory
    const addEntry = (id: string, api_key_env = 'KEY') =>
      host.run((ports) => addAccount(ports, DATA_ROOT, { id, provider: 'anthropic', api_key_env }))
    const listAccountIds = () =>
      host.run(async ({ disk }) => listGatewayAccounts(await readSettings(disk, DATA_ROOT)).map(({ id }) => id))
    const legacyIds = await listAccountIds()
    const history = choose.each('history', ['gateway spawn', 'direct spawn', 'no shadow log'])
    if (history === 'no shadow log') factory.configure({ gateway_route_shadow_enabled: false })
    else await factory.spawn({ argv: [history === 'gateway spawn' ? 'claude' : 'agent'] })
    const keptIds = history === 'direct spawn' ? [] : legacyIds

    if (history === 'no shadow log') {
      const fault = host.faults.crashAnywhere()
      await addEntry('main').catch((error: unknown) => assert.ok(fault.injectedAt, error as Error))
      fault.stop()
      assert.deepEqual(
        (await listAccountIds()).filter((id) => id !== 'main'),
        legacyIds,
      )
    }
    await addEntry('main')
    host.powerCut('all')
    assert.deepEqual(await listAccountIds(), ['main', ...keptIds])
    if (history === 'no shadow log') return

    await Promise.all([addEntry('second'), addEntry('third')])
    await assert.rejects(addEntry('main', 'OTHER_KEY'), /already has another account main/)
    assert.deepEqual((await listAccountIds()).sort(), ['main', 'second', 'third', ...keptIds].sort())
  },
})
