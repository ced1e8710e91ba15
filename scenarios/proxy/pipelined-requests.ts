import assert from 'node:assert/strict'
import { GATEWAY_URL, scenario } from '../../world/index.ts'
import { buildStreamResponse, REQUEST_BODY, SSE_EVENTS } from './_support.ts'

export default scenario({
  guarantee:
    'Pipelined requests on one connection are answered in order, and none stays in flight after the client disconnects.',
  async run({ gateway, upstream, choose, sleep, client }) {
    const { token } = await gateway.boundKey()
    const headerLines = `host: gateway\r\nx-api-key: ${token}\r\ncontent-type: application/json\r\ncontent-length: ${REQUEST_BODY.length}`
    upstream.answerAll(() => buildStreamResponse([5000, ...SSE_EVENTS]))
    const socket = client().openConnection(GATEWAY_URL)
    let received = ''
    socket.on('data', (bytes) => {
      received += bytes
    })
    const shouldDisconnect = choose.each('leaves', [false, true])

    socket.write(`POST /v1/messages HTTP/1.1\r\n${headerLines}\r\n\r\n${REQUEST_BODY}`.repeat(3))
    await sleep(2500)
    if (shouldDisconnect) socket.destroy()
    await sleep(30_000)

    const statuses = gateway.ledger().map(({ status }) => status)
    assert.deepEqual(statuses, shouldDisconnect ? ['client-aborted'] : Array(3).fill('completed'))
    assert.equal(upstream.requests.length, statuses.length)
    assert.equal(received.split('HTTP/1.1 200').length - 1, statuses.length)
    assert.equal((await gateway.getActiveRoutes()).in_flight_count, 0)
  },
})
