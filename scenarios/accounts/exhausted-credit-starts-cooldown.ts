import assert from 'node:assert/strict'
import { MODEL, scenario } from '../../world/index.ts'
import { buildProviderError, NO_CREDIT, startWithAccounts } from './_support.ts'

export default scenario({
  guarantee:
    'One credit error of any status starts a cooldown with exponential backoff, which reorders accounts and models but refuses nothing.',
  seeds: 1,
  async run(world) {
    const { accounts, choose, sleep } = world
    const { responses, traceRequest } = await startWithAccounts(world, [
      { id: 'first' },
      { id: 'second' },
      { id: 'zai', provider: 'zai-harness' },
    ])
    const status = choose.each('status', [400, 402])
    const getMintedRoute = async (overrides = {}) => {
      const { account_id, effective_model } = (await accounts.mint(overrides)).decision
      return `${account_id} ${effective_model}`
    }
    const fixedKey = await accounts.mintKey()
    const movableKey = await accounts.mintKey({ fallback_on: ['credit_exhausted'] })
    responses.first = status === 400 ? NO_CREDIT : buildProviderError(402, 'billing_error')

    assert.equal(await traceRequest(fixedKey), `${status} first`)
    const view = await accounts.getView('first')
    assert.deepEqual([view.observed_error_count, view.last_error?.cause], [1, 'credit_exhausted'])
    assert(view.cooldown_until)
    assert.equal(await traceRequest(movableKey), '200 second')
    assert.equal(await getMintedRoute(), `second ${MODEL}`)
    assert.equal(await getMintedRoute({ account_pool: ['first', 'zai'], fallback_models: ['glm-5.3'] }), 'zai glm-5.3')
    assert.equal(await getMintedRoute({ account_pool: ['first'], fallback_models: ['glm-5.3'] }), `first ${MODEL}`)
    assert.equal(await traceRequest(fixedKey), `${status} first`)

    await sleep(10_000)
    assert.equal(await getMintedRoute(), `first ${MODEL}`)
    await traceRequest(fixedKey)
    await sleep(15_000)
    assert.equal(await getMintedRoute(), `second ${MODEL}`)

    accounts.rotateKey('first')
    await accounts.reload()
    assert.equal(await getMintedRoute(), `first ${MODEL}`)
  },
})
