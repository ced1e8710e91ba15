import assert from 'node:assert/strict'
import { startGateway } from '../../src/gateway/gateway.ts'
import { scenario } from '../../world/index.ts'

export default scenario({
  guarantee: 'A second gateway with the same state directory fails to start and modifies no file.',
  adr: ['0141 Consequences'],
  seeds: 2,
  async run({ gateway }) {
    const earlierKey = await gateway.boundKey()
    const files = gateway.host.files.readAll()
    const settings = { ...gateway.settings, port: 8081, ledgerPath: '/elsewhere/requests.jsonl' }

    await assert.rejects(
      gateway.host.run((ports) => startGateway({ settings, ports })),
      /another gateway is using GATEWAY_STATE_DIR/,
    )

    assert.deepEqual(gateway.host.files.readAll(), files)
    const laterKey = await gateway.boundKey()
    gateway.kill()
    await gateway.start()
    for (const { token } of [earlierKey, laterKey]) assert.equal((await gateway.send(token)).status, 200)
  },
})
