import assert from 'node:assert/strict'
import { GATEWAY_URL, scenario } from '../../world/index.ts'

export default scenario({
  guarantee: 'A client without the control token cannot keep a connection open by sending an unbounded body.',
  seeds: 1,
  stores: ['file', 'postgres'],
  async run({ gateway, client, choose, sleep }) {
    await gateway.start()
    const target = choose.each('route', ['POST /control/v2/keys', 'GET /healthz'])
    const socket = client()
      .openConnection(GATEWAY_URL)
      .on('error', () => {})
    let isOpen = true
    socket.on('close', () => (isOpen = false)).resume()

    socket.write(`${target} HTTP/1.1\r\nhost: gateway\r\ntransfer-encoding: chunked\r\n\r\n`)
    for (let elapsedSeconds = 0; isOpen && elapsedSeconds < 120; elapsedSeconds++) {
      socket.write('1\r\nx\r\n')
      await sleep(1000)
    }

    assert(!isOpen, 'the connection is still open after 120 s')
  },
})
