import assert from 'node:assert/strict'
import { buildJsonResponse, getDefaultResponse, scenario } from '../../world/index.ts'

export default scenario({
  guarantee:
    'An account is degraded at its third error in a row or tenth of the last 20, and healthy at its third success in a row.',
  seeds: 1,
  async run({ gateway, upstream, sleep }) {
    await gateway.start({ GATEWAY_ZAI_HARNESS_BASE_URL: '', GATEWAY_ZAI_HARNESS_API_KEY: '' })
    const { token } = await gateway.boundKey()
    async function getAccountHealth(accountIndex = 0) {
      const account = (await gateway.control('GET', '/control/v2/accounts')).json.accounts[accountIndex]
      return account.health_reason ?? account.health
    }
    async function assertHealthAfter(statuses: number[], expectedHealth: string) {
      upstream.answerAll((request) => {
        const status = statuses.shift() as number
        return status === 200 ? getDefaultResponse(request) : buildJsonResponse(status, {})
      })
      while (statuses.length > 0) await gateway.send(token)
      assert.equal(await getAccountHealth(), expectedHealth)
    }
    assert.deepEqual([await getAccountHealth(0), await getAccountHealth(1)], ['no-evidence', 'credential-missing'])

    // Neither many earlier successes nor a client error delays the third error.
    await assertHealthAfter([...Array(25).fill(200), 401, 429, 400, 404], 'healthy')
    await assertHealthAfter([529], 'upstream-errors')
    await assertHealthAfter([...Array(12).fill(500), 200, 200, 500, 200, 200], 'upstream-errors')
    await assertHealthAfter([200], 'healthy')

    // The recovery cleared the earlier errors, so this takes ten new ones.
    await assertHealthAfter([500, 500, 200, 500, 500, 200, 500, 500, 200, 500, 500, 200, 500], 'healthy')
    await assertHealthAfter([500], 'upstream-errors')
    await sleep(901_000)
    assert.equal(await getAccountHealth(), 'upstream-errors')
    await assertHealthAfter([200, 200, 200], 'healthy')
    await sleep(901_000)
    assert.equal(await getAccountHealth(), 'no-evidence')
  },
})
