import assert from 'node:assert/strict'
import { catchCrash, OPERATOR_TOKEN, scenario } from '../../world/index.ts'

const STATES = ['draining', 'disabled'] as const

export default scenario({
  guarantee:
    'A crash or error at any step of an operator write loses no acknowledged state, and the audit agrees with the state.',
  stores: ['file', 'postgres'],
  sometimes: ['crashed', 'failed'],
  seeds: 1,
  async run({ gateway, accounts, database, store, choose, reached, sleep }) {
    await gateway.start()
    const isCrash = choose.each('fault', ['crash', 'error']) === 'crash'
    const { faults } = gateway.host
    const isAuditStatement = ({ name }: { name: string }) => name.startsWith('audit')
    // The power cut below follows every fault, so the crash itself can be a kill.
    const fault =
      store === 'postgres'
        ? database.faults[isCrash ? 'crashAnywhere' : 'failAnywhere']({ match: isAuditStatement })
        : isCrash
          ? faults.crashAnywhere({ kinds: ['kill'] })
          : faults.failAnywhere({ kinds: ['EIO'] })

    const acknowledged = []
    for (const state of STATES) {
      const request = { method: 'PUT', path: '/control/v3/accounts/legacy-anthropic/state', body: { state } }
      const response = await gateway.send(OPERATOR_TOKEN, request).catch(() => null)
      if (response?.status === 200) acknowledged.push(response.json)
      else assert.equal(response?.status ?? 503, 503)
    }
    fault.stop()
    if (fault.injectedAt) reached(isCrash ? 'crashed' : 'failed')
    await sleep(10)
    gateway.host.powerCut()
    await catchCrash(gateway.start())

    const { entries } = (await gateway.control('GET', '/control/v3/audit')).json
    for (const { revision, state } of acknowledged) assert.equal(entries.at(-revision)?.after, state)
    const state = entries[0]?.after ?? 'enabled'
    assert.equal((await accounts.getView('legacy-anthropic')).administrative_state, state)
  },
})
