import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import { REQUEST_BODY } from './_support.ts'

export default scenario({
  guarantee:
    'A client can reuse its connection after any idle period while the upstream closes idle ones; no request is sent twice.',
  async run({ gateway, upstream, choose, sleep }) {
    upstream.idleTimeoutMs = 5000
    const { token } = await gateway.boundKey()
    const pausesMs = [0, 6000, 60_000, choose.between('pause', 3900, 6100)]
    const clientSockets = new Set<unknown>()

    for (const pauseMs of [0, ...pausesMs]) {
      await sleep(pauseMs)
      const call = gateway.open(token, { keepAlive: true })
      call.outgoing.on('socket', (socket) => clientSockets.add(socket)).end(REQUEST_BODY)
      assert.equal((await call.readResponse()).status, 200)
    }

    assert.equal(clientSockets.size, 1)
    assert.equal(upstream.requests.length, pausesMs.length + 1)
  },
})
