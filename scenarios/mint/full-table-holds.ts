import assert from 'node:assert/strict'
import { buildMintRequest, scenario } from '../../world/index.ts'
import { getMetricValue, MINT_LOG_PATH } from './_support.ts'

const CAPACITY = 3

export default scenario({
  guarantee:
    'A full attempt table returns `held` for new attempts, evicts nothing, does not grow, and is reported by /healthz.',
  adr: ['0141 D3'],
  proves: ['full-table-holds', 'capacity-refusal-not-recorded'],
  stores: ['file', 'postgres'],
  async run({ gateway, race, sleep, choose }) {
    await gateway.start({ GATEWAY_MAX_TRACKED_ATTEMPTS: `${CAPACITY}`, GATEWAY_MAX_KEY_TTL_SECONDS: '60' })
    const mintKey = (attemptId: string) => gateway.mint(buildMintRequest(attemptId, { ttl_seconds: 60 }))
    const getHealth = async () => (await gateway.control('GET', '/healthz')).json

    const responses = await race(CAPACITY + 3, (index) => mintKey(`att-${index}`))
    const issued = responses.filter((response) => response.credential_state === 'issued')
    assert.equal(issued.length, CAPACITY)
    if (choose.chance('restart')) await gateway.start()

    const logBefore = gateway.host.files.read(MINT_LOG_PATH)
    for (const attemptId of ['late', 'late', 'later']) {
      const { token, decision } = await mintKey(attemptId)
      assert.deepEqual([token, decision.outcome, decision.reason], [null, 'held', 'mint-capacity-exhausted'])
    }
    assert.equal(gateway.host.files.read(MINT_LOG_PATH), logBefore)
    assert.equal(await getMetricValue(gateway, 'hfroute_tracked_attempts'), CAPACITY)
    assert.deepEqual((await getHealth()).problems, ['attempt-table-full'])
    for (const { token, decision } of issued) {
      assert.equal((await mintKey(decision.mint_attempt_id)).credential_state, 'withheld-replay')
      assert.equal((await gateway.send(token)).status, 200)
    }
    await gateway.unboundKey({ ttl_seconds: 60 })

    await sleep(60_000)
    assert.equal((await mintKey('late')).credential_state, 'issued')
    assert.equal((await getHealth()).status, 'ok')
  },
})
