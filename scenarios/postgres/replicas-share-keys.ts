import assert from 'node:assert/strict'
import { buildMintRequest, scenario } from '../../world/index.ts'

export default scenario({
  guarantee:
    'Replicas issue one key per mint attempt, serve it after its issuer dies, and all refuse it once a revoke is acknowledged.',
  adr: ['0141 D3'],
  stores: ['postgres'],
  seeds: 3,
  async run({ gateway, race }) {
    const replicas = [gateway, gateway.addReplica(), gateway.addReplica()] as const
    await Promise.all(replicas.map((replica) => replica.start()))

    const responses = await race(6, (index) => (replicas[index % 3] ?? gateway).mint(buildMintRequest('att-1')))

    const [key, ...otherKeys] = responses.filter((response) => response.credential_state === 'issued')
    assert(key && otherKeys.length === 0, `expected 1 issued key, got ${otherKeys.length + (key ? 1 : 0)}`)
    const issuer = replicas[responses.indexOf(key) % 3] ?? gateway
    issuer.host.powerCut()
    const [first, second] = replicas.filter((replica) => replica !== issuer)
    assert(first && second)
    for (const replica of [first, second]) assert.equal((await replica.send(key.token)).status, 200)
    assert.equal((await first.revoke(key.key_id)).receipt?.requests, 2)
    assert.equal((await second.send(key.token)).status, 401)
  },
})
