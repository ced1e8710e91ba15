import { afterAll, onTestFinished, test } from 'vitest'
import { startGateway } from '../../src/gateway/gateway.ts'
import { readGatewaySettings } from '../../src/gateway/settings.ts'
import { nodePorts } from '../../src/node/ports.ts'
import { buildMessageBody, readFixture } from '../../world/index.ts'
import { assertStoreOpens, EXPECTED, FIXTURE_DIRECTORY } from '../formats/_release-0-1-0.ts'
import { buildGatewayEnv, createGatewayClient, startProvider } from './support/fleet.ts'
import { createTempDirectory, releaseResources } from './support/hfroute.ts'
import { runSql, startCluster } from './support/postgres.ts'

afterAll(releaseResources)

test('a database written by 0.1.0 opens with every key, attempt and row, and its live keys still work', async () => {
  const cluster = await startCluster()
  onTestFinished(() => cluster.remove())
  const databaseUrl = await cluster.createDatabase()
  await runSql(databaseUrl, readFixture(`${FIXTURE_DIRECTORY}/postgres.sql`))
  const provider = await startProvider()
  onTestFinished(() => provider.close())

  // The gateway runs in this process with its clock set to `clock_time`, so the fixture's keys never expire.
  const ports = nodePorts()
  const clockOffsetMs = Date.parse(EXPECTED.clock_time) - Date.now()
  ports.clock = { ...ports.clock, nowMs: () => Date.now() + clockOffsetMs }
  const env = buildGatewayEnv(provider.url, {
    GATEWAY_DATABASE_URL: databaseUrl,
    GATEWAY_ZAI_HARNESS_BASE_URL: provider.url,
    GATEWAY_ZAI_HARNESS_API_KEY: 'mock-zai-key',
  })
  const gateway = await startGateway({ settings: readGatewaySettings(env, createTempDirectory()), ports })
  onTestFinished(() => gateway.close())
  const client = createGatewayClient(gateway.url)

  await assertStoreOpens(
    {
      getJson: async (path) => (await client.getPath(path)).json,
      mintKey: async (request) => (await client.mintKey(request.mint_attempt_id, request)).json,
      async sendMessage(token, model) {
        const response = await fetch(`${gateway.url}/v1/messages`, {
          method: 'POST',
          headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json' },
          body: JSON.stringify(buildMessageBody(model)),
        })
        await response.text()
        return response.status
      },
      async readLedger() {
        const rows = await runSql(databaseUrl, 'select line from hfroute_ledger order by started_at, request_id')
        return rows.map(({ line }) => JSON.parse(line))
      },
    },
    EXPECTED.postgres,
  )
})
