import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import { expectSpawnRefused, getLastItem, isRevokeRequest } from './_support.ts'

export default scenario({
  guarantee: 'However a child terminates or fails to start, its key is revoked before the spawn returns.',
  adr: ['0141 D2'],
  seeds: 3,
  async run({ factory, gateway, agents, network, choose, sleep }) {
    const terminationReason = choose.each('ending', [
      'failure',
      'timeout',
      'ignored timeout',
      'broken listener',
      'missing program',
    ])
    await factory.arm()
    agents.behave(async (agent) => {
      agent.ignoresSignals = terminationReason === 'ignored timeout'
      await agent.sendRequest()
      agent.pipes.stdout.write('working')
      if (terminationReason !== 'failure') await sleep(3_600_000)
      return 3
    })

    if (terminationReason === 'missing program') {
      const rejection = await expectSpawnRefused(factory.spawn({ argv: ['missing'], provider: 'gateway' }))
      assert.deepEqual([rejection.stage, rejection.reason], ['launch', 'program-not-found'])
    } else if (terminationReason === 'broken listener') {
      await assert.rejects(
        factory.spawn({ onStdout: () => Promise.reject(new Error('the listener broke')) }),
        /the listener broke/,
      )
      assert.deepEqual(getLastItem(agents.launched).signals, ['SIGTERM'])
    } else {
      const result = await factory.spawn({ timeoutSeconds: 30 })
      const expected = { failure: ['exited', 3], timeout: ['timed-out', 143], 'ignored timeout': ['timed-out', 137] }[
        terminationReason
      ]
      assert.deepEqual([result.ending, result.exitCode], expected)
      assert.deepEqual([result.stdout, result.receipt?.requests], ['working', 1])
    }

    assert.equal(network.exchanges.filter(isRevokeRequest).length, 1)
    for (const { env } of agents.launched)
      assert.equal((await gateway.send(env.ANTHROPIC_AUTH_TOKEN ?? '')).status, 401)
    assert.deepEqual(await gateway.leases(), [])
  },
})
