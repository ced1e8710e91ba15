import assert from 'node:assert/strict'
import { buildMintRequest, scenario } from '../../world/index.ts'
import { getMetricValue } from './_support.ts'

const TTL_SECONDS = 60

export default scenario({
  guarantee:
    'A key and its mint attempt are live until the millisecond before they expire, and dead from that of their expiry.',
  adr: ['0141 D3'],
  stores: ['file', 'postgres'],
  seeds: 1,
  async run({ gateway, choose, sleep, weather }) {
    // The gateway treats a pause of 50 ms as a backward step of its clock.
    weather('calm')
    await gateway.start({ GATEWAY_MAX_KEY_TTL_SECONDS: `${TTL_SECONDS}` })
    const isLive = choose.each('1 ms before the expiry', [false, true])
    const observers: Record<string, (key: { token: string; key_id: string }, attemptId: string) => Promise<boolean>> = {
      request: async ({ token }) => (await gateway.send(token)).status === 200,
      revoke: async ({ key_id }) => (await gateway.revoke(key_id)).revoked,
      'lease list': async ({ key_id }) => (await gateway.leases()).some((lease) => lease.key_id === key_id),
      'lease count': async () => (await getMetricValue(gateway, 'hfroute_leases{lane="anthropic"}')) === 1,
      replay: async (_, attemptId) =>
        (await gateway.mint(buildMintRequest(attemptId, { ttl_seconds: TTL_SECONDS }))).token === null,
    }

    // Each observer gets its own key, because observing an expiry may delete the lease.
    for (const [name, observeLiveness] of Object.entries(observers)) {
      const key = await gateway.mint(buildMintRequest(name, { ttl_seconds: TTL_SECONDS }))
      assert(key.credential_state === 'issued')
      await sleep(Date.parse(key.expires_at) - gateway.host.nowMs() - (isLive ? 1 : 0))
      assert.equal(
        await gateway.host.withPausedClock(() => observeLiveness(key, name)),
        isLive,
        `${name} has the wrong result`,
      )
      await sleep(1000)
    }
  },
})
