import assert from 'node:assert/strict'
import { buildErrorResponse, buildJsonResponse, scenario } from '../../world/index.ts'
import { startAlertReceiver } from './_receiver.ts'

export default scenario({
  guarantee:
    "An account's degradation and recovery are alerted in order. An alert that the receiver rejects does not block later ones.",
  seeds: 1,
  async run(world) {
    const { gateway, upstream, choose, until } = world
    const receiver = await startAlertReceiver(world)
    const { token } = await gateway.boundKey()
    const isRejected = choose.each('receiver', ['is down', 'rejects']) === 'rejects'
    receiver.behaviour = isRejected ? 400 : 500
    upstream.answerNext(...Array(3).fill(buildJsonResponse(529, buildErrorResponse('overloaded_error', 'Overloaded'))))

    for (let count = 0; count < 6; count++) await gateway.send(token)
    await until(() => receiver.attempted.length >= 6, 100)
    receiver.behaviour = 200
    await until(() => receiver.accepted.at(-1)?.event === 'account.recovered', 1000)

    const texts = ['Account legacy-anthropic is degraded (unavailable).', 'Account legacy-anthropic has recovered.']
    assert.deepEqual(
      receiver.accepted.map(({ text }) => text),
      texts.slice(isRejected ? 1 : 0),
    )
  },
})
