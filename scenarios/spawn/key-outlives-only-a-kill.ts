import assert from 'node:assert/strict'
import { catchCrash, scenario } from '../../world/index.ts'
import { expectSpawnRefused, getLastItem, listMintRequests, pauseAgents } from './_support.ts'

// The expected `ttl` values assume the default `gateway_key_ttl_seconds` of 3660.
const CASES = [
  { maximum: 86_400, timeoutSeconds: 600, ttl: 3660 },
  { maximum: 86_400, timeoutSeconds: 7200, ttl: 7260 },
  { maximum: 20_000, timeoutSeconds: undefined, ttl: 20_000 },
  { maximum: 900, timeoutSeconds: 840, ttl: 900 },
  { maximum: 900, timeoutSeconds: 10, ttl: 900 },
]

export default scenario({
  guarantee:
    "A key's TTL exceeds its spawn's timeout; if the factory is killed, the key stays valid until the TTL and no longer.",
  adr: ['0141 D3'],
  seeds: 1,
  async run(world) {
    const { factory, gateway, agents, choose, sleep } = world
    const { maximum: maxTtlSeconds, timeoutSeconds, ttl } = choose.each('case', CASES)
    await gateway.start({ GATEWAY_MAX_KEY_TTL_SECONDS: String(maxTtlSeconds) })
    if (choose.each('armed', [false, true])) await factory.arm()

    const timeoutRejection = await expectSpawnRefused(factory.spawn({ timeoutSeconds: maxTtlSeconds - 59 }))
    assert.deepEqual([timeoutRejection.reason, listMintRequests(world)], ['timeout-exceeds-key-life', []])

    const { paused } = pauseAgents(world)
    const pendingSpawn = catchCrash(factory.spawn({ argv: ['claude', '--model', 'claude-sonnet-4-6'], timeoutSeconds }))
    await paused
    factory.host.kill()
    await pendingSpawn

    const probeKeyStatus = async () =>
      (await gateway.send(getLastItem(agents.launched).env.ANTHROPIC_AUTH_TOKEN ?? '')).status
    const { principal_kind, ttl_seconds } = getLastItem(listMintRequests(world)).body
    assert.deepEqual([principal_kind, ttl_seconds], ['spawn', ttl])
    await sleep((ttl - 30) * 1000)
    assert.equal(await probeKeyStatus(), 200)
    await sleep(31_000)
    assert.deepEqual([await probeKeyStatus(), await gateway.leases()], [401, []])
  },
})
