import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import { REQUEST_BODY } from './_support.ts'

export default scenario({
  guarantee: "A bound key's request is forwarded only after its last body byte; an unbound key's request is streamed.",
  adr: ['0141 D4', '0141 Consequences'],
  proves: ['governed-body-buffered', 'ungoverned-still-streams'],
  async run({ gateway, upstream, choose, sleep }) {
    const isBound = choose.each('bound', [true, false])
    const { token } = await (isBound ? gateway.boundKey() : gateway.unboundKey())
    const headers = choose.each('framing', [{}, { 'content-length': String(REQUEST_BODY.length + 1) }])
    const call = gateway.open(token, { headers })

    // Send the complete JSON object; only a trailing space remains unsent.
    call.outgoing.write(REQUEST_BODY)
    await sleep(5000)
    assert.deepEqual(
      upstream.requests.map(({ body }) => String(body)),
      isBound ? [] : [REQUEST_BODY],
    )

    call.outgoing.end(' ')
    assert.equal((await call.readResponse()).status, 200)
    assert.equal(String(upstream.requests[0]?.body), `${REQUEST_BODY} `)
  },
})
