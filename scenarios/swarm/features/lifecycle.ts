import assert from 'node:assert/strict'
import * as fc from 'fast-check'
import type { Spawner } from '../../../src/factory/spawn/spawner.ts'
import type { Env } from '../../../src/ports.ts'
import { CONTROL_TOKEN, MODEL, OPERATOR_TOKEN, REPO } from '../../../world/index.ts'
import { defineAction, defineFeature } from '../_feature.ts'

const AMBIENT_CREDENTIAL = 'ambient-credential'
const AMBIENT_ENV = { ANTHROPIC_API_KEY: AMBIENT_CREDENTIAL, CLAUDE_CODE_OAUTH_TOKEN: AMBIENT_CREDENTIAL }
const MODES = ['run', 'oneShot', 'director', 'lease', 'failing lease', 'missing program'] as const
const CALLBACK_ERROR = new Error('the callback failed')

/** Spawns end in every possible way. Each must keep the factory's secrets from its child, and revoke its key. */
export default defineFeature({
  name: 'lifecycle',
  usesFactory: true,
  sometimes: ['a spawn was cancelled', 'a key was dead after its spawn'],
  actions: {
    spawn: defineAction(1, {
      mode: fc.constantFrom(...MODES),
      cancelAfterMs: fc.constantFrom(null, null, 0, 3, 8, 12, 40),
    }),
  },
  createDriver(swarm) {
    const { factory, agents, network, sleep, reached } = swarm.world
    let spawnCount = 0
    factory.env = { ...factory.env, ...AMBIENT_ENV }

    function checkChildEnv(env: Env): void {
      for (const secret of [CONTROL_TOKEN, OPERATOR_TOKEN, AMBIENT_CREDENTIAL])
        assert(!JSON.stringify(env).includes(secret), 'a child inherited a credential')
      assert.match(env.ANTHROPIC_AUTH_TOKEN ?? '', /^hfgw_/)
    }

    async function runSpawn(spawner: Spawner, mode: (typeof MODES)[number], role: string, signal: AbortSignal) {
      const argv = [mode === 'missing program' ? 'missing' : 'claude', '--model', MODEL]
      const options = { repo: REPO, role, argv, signal, env: { LIFECYCLE: role } }
      if (mode === 'missing program') return spawner.run(options)
      if (mode !== 'lease' && mode !== 'failing lease') return spawner[mode](options)
      return spawner.lease(options, async ({ env }) => {
        checkChildEnv(env)
        await sleep(10)
        if (mode === 'failing lease') throw CALLBACK_ERROR
      })
    }

    return {
      actions: {
        async spawn({ mode, cancelAfterMs }) {
          const role = `lifecycle-${++spawnCount}`
          const controller = new AbortController()
          if (cancelAfterMs !== null) void sleep(cancelAfterMs).then(() => controller.abort())
          const firstExchangeIndex = network.exchanges.length
          const outcome = await factory
            .withSpawner((spawner) => runSpawn(spawner, mode, role, controller.signal))
            .catch((error: unknown) => error)
          const isExpectedError = controller.signal.aborted || mode === 'missing program' || outcome === CALLBACK_ERROR
          if (outcome instanceof assert.AssertionError) throw outcome
          if (outcome instanceof Error && !isExpectedError) swarm.assertExpectedFailure(outcome)

          const agent = agents.launched.find(({ env }) => env.LIFECYCLE === role)
          if (agent) checkChildEnv(agent.env)
          if (agent) assert(agent.exit, 'an agent outlived its spawn')
          if (agent?.exit?.signal === 'SIGTERM') reached('a spawn was cancelled')
          if (swarm.mayFail) return
          if (agent && cancelAfterMs === null) assert.equal(Reflect.get(outcome as object, 'exitCode'), 0)
          const wasMinted = network.exchanges
            .slice(firstExchangeIndex)
            .some(({ request }) => Buffer.concat(request).includes(`"${role}"`))
          const leases = await swarm.getGateway(spawnCount).leases()
          assert(!leases.some((lease) => JSON.stringify(lease).includes(`"${role}"`)), 'a key outlived its spawn')
          if (wasMinted) reached('a key was dead after its spawn')
        },
      },
    }
  },
})
