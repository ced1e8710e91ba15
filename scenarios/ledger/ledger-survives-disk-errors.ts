import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'

const isLedgerOperation = ({ path }: { path: string }) => path.endsWith('requests.jsonl')

export default scenario({
  guarantee: 'Whichever ledger operations fail, including during recovery, each request gets exactly one durable row.',
  sometimes: ['failed again in recovery'],
  async run({ gateway, race, sleep, reached }) {
    const { token } = await gateway.boundKey()
    const firstFault = gateway.host.faults.failAnywhere({ match: isLedgerOperation })

    await race(2, () => gateway.send(token))
    await sleep(500)
    firstFault.stop()
    const secondFault = firstFault.injectedAt ? gateway.host.faults.failAnywhere({ match: isLedgerOperation }) : null
    await gateway.send(token)
    await sleep(5000)
    secondFault?.stop()
    await sleep(5000)

    if (secondFault?.injectedAt) reached('failed again in recovery')
    assert.equal((await gateway.send(token)).status, 200)
    await sleep(1000)
    gateway.host.powerCut('all')
    assert.equal(new Set(gateway.ledger().map((row) => row.request_id)).size, 4)
    assert.equal(gateway.ledger().length, 4)
  },
})
