import assert from 'node:assert/strict'
import { buildMintRequest, scenario } from '../../world/index.ts'
import { isMintLogOperation } from './_support.ts'

export default scenario({
  guarantee:
    'While the mint log is unwritable, mints return 503 and revocations still apply; the gateway recovers automatically.',
  adr: ['0141 Consequences'],
  seeds: 3,
  async run({ gateway, sleep, choose }) {
    const [validKey, keyToRevoke] = [await gateway.boundKey(), await gateway.boundKey()]
    const getHealth = async () => {
      const { status, json } = await gateway.control('GET', '/healthz')
      return [status, json.problems]
    }

    const diskFullFault = gateway.host.faults.fill(isMintLogOperation)
    const { status, json } = await gateway.control('POST', '/control/v2/keys', buildMintRequest('att-1'))
    assert.deepEqual([status, json.code], [503, 'storage-unavailable'])
    assert.equal((await gateway.control('DELETE', `/control/v1/keys/${keyToRevoke.key_id}`)).status, 503)
    await sleep(5000)
    assert.deepEqual(await getHealth(), [503, ['lease-store-unavailable']])
    assert.equal((await gateway.send(validKey.token)).status, 200)
    assert.equal((await gateway.send(keyToRevoke.token)).status, 401)

    diskFullFault.stop()
    if (choose.each('then', ['waits', 'stops']) === 'waits') {
      await sleep(5000)
      assert.deepEqual(await getHealth(), [200, undefined])
      gateway.host.powerCut()
    }
    await gateway.start()
    assert.equal((await gateway.send(keyToRevoke.token)).status, 401)
    assert.equal((await gateway.mint(buildMintRequest('att-1'))).credential_state, 'issued')
  },
})
