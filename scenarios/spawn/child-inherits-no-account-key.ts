import assert from 'node:assert/strict'
import { READ_TOKEN } from '../../world/actors/secrets.ts'
import { scenario } from '../../world/index.ts'
import { FACTORY_ACCOUNTS_PATH, getLastItem, shareAccounts } from './_support.ts'

export default scenario({
  guarantee: "No child inherits a variable that an account's api_key_env names, or a copy of any gateway token.",
  seeds: 1,
  async run(world) {
    const { factory, agents, choose } = world
    await shareAccounts(world, [{ id: 'main' }])
    const accounts = ['main', 'unused'].map((id) => ({ id, provider: 'anthropic', api_key_env: id.toUpperCase() }))
    factory.host.files.write(FACTORY_ACCOUNTS_PATH, JSON.stringify({ accounts }))
    const route = choose.each('route', ['direct', 'unbound', 'bound'])
    factory.configure({ gateway_fleet_ratchet_enabled: route !== 'direct' })
    if (route === 'bound') await factory.arm()
    factory.env = { ...factory.env, MAIN: 'secret', GATEWAY_READ_TOKEN: READ_TOKEN, HEADER: `Bearer ${READ_TOKEN}` }

    await factory.spawn({ env: { UNUSED: 'secret', OTHER: 'kept' } })

    const { env } = getLastItem(agents.launched)
    assert.deepEqual(
      ['MAIN', 'UNUSED', 'GATEWAY_READ_TOKEN', 'HEADER', 'OTHER'].filter((name) => name in env),
      ['OTHER'],
    )
  },
})
