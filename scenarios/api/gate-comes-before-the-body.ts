import assert from 'node:assert/strict'
import { FACTORY_URL, scenario } from '../../world/index.ts'
import { CANARY_PATH, formatOutcome, MINIMAL_MUTATION, OPERATOR_HEADERS, POLICIES_PATH } from './_support.ts'

export default scenario({
  guarantee:
    'An unauthenticated write is rejected before its body is read; on loopback, so is any request with a non-loopback Host.',
  adr: ['0140 D2'],
  seeds: 2,
  async run({ factory, client }) {
    await factory.start()
    for (const [method, path] of [
      ['POST', `${POLICIES_PATH}/mutations`],
      ['PUT', CANARY_PATH],
    ]) {
      const call = client('operator').open({ method, url: FACTORY_URL + path, headers: { 'content-length': '100' } })
      call.outgoing.write('{')
      assert.equal(formatOutcome(await call.readResponse()), '401 unauthenticated-operator')
      call.outgoing.destroy()
    }

    const dnsRebindingHeaders = { ...OPERATOR_HEADERS, host: 'rebound.example:5555' }
    for (const path of ['/', '/healthz', POLICIES_PATH, `${POLICIES_PATH}/audit`, CANARY_PATH, '/api/gateway/spend'])
      assert.equal(formatOutcome(await factory.api(path, { headers: dnsRebindingHeaders })), '403 host-not-loopback')
    const sendMutation = (host: string) =>
      factory.api(`${POLICIES_PATH}/mutations`, { body: MINIMAL_MUTATION, headers: { ...OPERATOR_HEADERS, host } })
    assert.equal(formatOutcome(await sendMutation('127.0.0.1.rebound.example')), '403 host-not-loopback')
    assert.equal(formatOutcome(await sendMutation('localhost:9000')), '200')

    // A server bound to 0.0.0.0 must accept reads that use its own hostname.
    factory.configure({ dashboard_host: '0.0.0.0' })
    await factory.start()
    assert.equal(formatOutcome(await client().send({ url: `http://factory:5555${POLICIES_PATH}` })), '200')
  },
})
