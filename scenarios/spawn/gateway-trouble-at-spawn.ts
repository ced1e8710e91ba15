import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import { expectSpawnRefused, INVOCATION_MODES, isMintRequest, trySpawn } from './_support.ts'

const REASON_BY_FAILURE_MODE: Record<string, string> = {
  down: 'gateway-unreachable',
  'cut off': 'gateway-unreachable',
  slow: 'gateway-unreachable',
  'lost reply': 'gateway-unreachable',
  'no account': 'account-not-configured',
  'wrong token': 'unauthenticated',
  'no token': 'no-control-token',
}

export default scenario({
  guarantee:
    'On any mint failure, the spawn is rejected within the timeout, with no retry, no fallback and no remaining lease.',
  adr: ['0141 D2', '0141 NG'],
  proves: ['lost-mint-reply-fails-closed', 'agentic-refusal-like-failed-mint', 'mint-refusal-is-200'],
  async run(world) {
    const { factory, gateway, network, agents, upstream, choose, elapsedMs } = world
    const failureMode = choose.each('trouble', Object.keys(REASON_BY_FAILURE_MODE))
    const isArmed = choose.each('armed', [false, true])
    if (isArmed) await factory.arm()
    await gateway.start(
      failureMode === 'no account'
        ? { GATEWAY_ANTHROPIC_BASE_URL: undefined, GATEWAY_ANTHROPIC_API_KEY: undefined }
        : {},
    )
    factory.env = { ...factory.env, ANTHROPIC_API_KEY: 'ambient' }
    if (failureMode === 'down') gateway.kill()
    if (failureMode === 'cut off') network.partition('factory', 'gateway')
    if (failureMode === 'slow') network.holdReply(isMintRequest)
    if (failureMode === 'lost reply') network.loseReply(isMintRequest)
    if (failureMode === 'wrong token') factory.env = { ...factory.env, HYDRAFLOW_GATEWAY_CONTROL_TOKEN: 'x'.repeat(40) }
    if (failureMode === 'no token') factory.env = { ...factory.env, HYDRAFLOW_GATEWAY_CONTROL_TOKEN: undefined }

    const startMs = elapsedMs()
    const rejection = await expectSpawnRefused(trySpawn(world, choose.oneOf('face', INVOCATION_MODES)))

    assert.deepEqual(
      [rejection.stage, rejection.reason, rejection.outcome],
      ['mint', REASON_BY_FAILURE_MODE[failureMode], 'held'],
    )
    const durationMs = elapsedMs() - startMs
    assert(
      durationMs < 15_000 && (failureMode !== 'slow' || durationMs >= 10_000),
      `unexpected time to rejection: ${durationMs} ms`,
    )
    const mintRequests = network.exchanges.filter(isMintRequest)
    assert(mintRequests.length <= 1, 'the mint request was retried')
    if (failureMode === 'no account') assert.equal(mintRequests[0]?.status, isArmed ? 200 : 422)
    assert.deepEqual([agents.launched, upstream.requests], [[], []])
    if (gateway.isUp) assert.deepEqual(await gateway.leases(), [])
  },
})
