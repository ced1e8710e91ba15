import assert from 'node:assert/strict'
import { readPolicies, scenario } from 'hydraflow-routing/world'

// A world opens no real file, so read yours as the module loads.
const policies = readPolicies(new URL('./cheap-planners.yaml', import.meta.url))

export default scenario({
  guarantee: 'Whenever the factory host crashes, no planner spends on Anthropic.',
  sometimes: ['a planner was served'],
  async run({ factory, upstream, reached }) {
    for (const policy of policies) await factory.save(policy)
    await factory.arm()

    const crash = factory.host.faults.crashAnywhere()
    await factory.spawn({ role: 'planner' }).catch(() => null)
    crash.stop()
    const { exitCode } = await factory.spawn({ role: 'planner' })

    if (exitCode === 0) reached('a planner was served')
    assert(upstream.requests.every(({ lane }) => lane === 'zai-harness'))
  },
})
