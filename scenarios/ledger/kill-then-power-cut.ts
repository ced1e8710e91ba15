import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'

export default scenario({
  guarantee:
    'A power cut after a kill loses only rows from the last 100 ms before the kill, and none if the gateway has restarted.',
  sometimes: ['a young row was lost'],
  async run({ gateway, choose, sleep, reached, weather }) {
    const ageAtKillMs = choose.each('age at the kill', [100, 0])
    const isRestarted = choose.each('restarted', [true, false])
    weather('calm')
    const { token } = await gateway.boundKey()
    // A refused request has no start record, so only its row's own sync makes it durable.
    const isRefused = choose.each('refused', [false, true])
    const { status } = await gateway.send(token, isRefused ? { body: {} } : {})
    assert.equal(status, isRefused ? 409 : 200)
    await sleep(ageAtKillMs)

    gateway.kill()
    await sleep(1000)
    if (isRestarted) await gateway.start()
    gateway.host.powerCut('all')
    await gateway.start()

    if (isRestarted || ageAtKillMs === 100) assert.equal(gateway.ledger().length, 1)
    else if (gateway.ledger().length === 0) reached('a young row was lost')
  },
})
