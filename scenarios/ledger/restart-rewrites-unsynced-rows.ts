import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import { COST_USD } from '../proxy/_support.ts'

export default scenario({
  guarantee: 'A row whose sync failed just before the gateway exited is durable once the gateway has restarted.',
  seeds: 1,
  async run({ gateway, choose, sleep, until }) {
    const { token } = await gateway.boundKey()
    const servedBeforeCount = choose.each('earlier requests', [0, 1])
    if (servedBeforeCount > 0) await gateway.send(token).then(() => sleep(1000))
    const fault = gateway.host.faults.fail(({ call, path }) => call === 'sync' && path.endsWith('requests.jsonl'))
    await gateway.send(token)
    await until(() => fault.injectedAt, 10)

    if (choose.each('exit', ['kill', 'stop']) === 'kill') gateway.kill()
    else await gateway.stop()
    fault.stop()
    await gateway.start()
    gateway.host.powerCut()
    await gateway.start()

    assert.deepEqual(
      gateway.ledger().map((row) => row.cost_usd),
      Array(servedBeforeCount + 1).fill(COST_USD),
    )
  },
})
