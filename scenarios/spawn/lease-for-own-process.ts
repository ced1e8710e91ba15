import assert from 'node:assert/strict'
import { buildMessageBody, buildPinPolicy, scenario } from '../../world/index.ts'

export default scenario({
  guarantee:
    'A lease for a caller-launched process is revoked when the callback returns, throws, is cancelled or times out.',
  adr: ['0141 D2'],
  seeds: 3,
  async run({ factory, gateway, choose, sleep }) {
    const terminationReason = choose.each('caller', ['returns', 'throws', 'cancels', 'overruns'])
    await factory.save(buildPinPolicy('rule', 'glm-5.3'))
    await factory.arm()
    const abortController = new AbortController()
    const request = {
      argv: ['claude', '-p'],
      timeoutSeconds: 60,
      signal: abortController.signal,
      gatewayUrl: 'http://from-inside:8080',
    }
    let token = ''
    const probeKeyStatus = async () => (await gateway.send(token, { body: buildMessageBody('glm-5.3') })).status

    const pendingLease = factory.withSpawner((spawner) =>
      spawner.lease(request, async ({ argv, env, routeEnv, signal }) => {
        token = routeEnv.ANTHROPIC_AUTH_TOKEN ?? ''
        assert.deepEqual(argv, ['claude', '-p', '--model', 'glm-5.3'])
        assert.deepEqual(env, { PATH: '/usr/bin', ...routeEnv })
        assert.deepEqual([routeEnv.ANTHROPIC_BASE_URL, routeEnv.NO_PROXY], [request.gatewayUrl, 'from-inside'])
        assert.equal(await probeKeyStatus(), 200)
        if (terminationReason === 'throws') throw new Error('the container failed')
        if (terminationReason === 'returns') return 'done'
        if (terminationReason === 'cancels') abortController.abort()
        await sleep(terminationReason === 'cancels' ? 5000 : 65_000)
        assert.deepEqual([signal.aborted, await probeKeyStatus()], [true, 401])
        return 'done'
      }),
    )

    if (terminationReason === 'throws') await assert.rejects(pendingLease, /the container failed/)
    else assert.deepEqual(await pendingLease.then(({ value, receipt }) => [value, receipt?.requests]), ['done', 1])
    assert.deepEqual([await probeKeyStatus(), await gateway.leases()], [401, []])
  },
})
