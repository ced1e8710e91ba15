// Shared by the mint and store benchmarks: a built gateway, and load generators that verify every response.
import assert from 'node:assert/strict'
import { randomBytes, randomUUID } from 'node:crypto'
import { getHfroutePath } from '../scenarios/real/support/hfroute.ts'
import { findFreePort } from '../scenarios/real/support/postgres.ts'
import type { MintV2Input, MintV2Response } from '../src/protocol/mint.ts'
import { ROLES } from '../src/protocol/worker.ts'
import { createClient, generateLoad } from './gateway/load.ts'
import { startServer } from './gateway/processes.ts'
import type { RunningProxy } from './gateway/proxies.ts'
import { buildRequestBody, MODEL } from './gateway/traffic.ts'

const CONTROL_TOKEN = 'a-control-token-for-the-benchmark-only'
const SMALL_BODIES = Array.from({ length: 16 }, () => buildRequestBody(1000, false, randomBytes(4).readUInt32BE()))
const SNAPSHOT_HASH = `sha256:${randomBytes(32).toString('hex')}`

export async function startGateway(
  providerUrl: string,
  env: Record<string, string>,
  mainPath = getHfroutePath(),
): Promise<RunningProxy> {
  const port = await findFreePort()
  const child = await startServer(port, [process.execPath, mainPath, 'gateway'], {
    GATEWAY_CONTROL_TOKEN: CONTROL_TOKEN,
    GATEWAY_ANTHROPIC_BASE_URL: providerUrl,
    GATEWAY_ANTHROPIC_API_KEY: 'not-a-real-key',
    GATEWAY_PORT: String(port),
    ...env,
  })
  return { child, url: `http://127.0.0.1:${port}`, headers: { authorization: `Bearer ${CONTROL_TOKEN}` } }
}

/** Returns a mint request with every field set, as a factory sends it. */
const buildMintRequest = (index: number): MintV2Input => ({
  mint_attempt_id: randomUUID(),
  dispatch_id: randomUUID(),
  principal_kind: 'spawn',
  principal_id: ROLES[index % ROLES.length] as string,
  worker_role: ROLES[index % ROLES.length],
  spawn_id: randomUUID(),
  issue_number: 1 + (index % 5000),
  repo: `acme/service-${index % 40}`,
  repo_slug: `acme-service-${index % 40}`,
  repo_class: 'client',
  request_face: 'agentic',
  requirement_kind: 'literal_family',
  requirement_value: 'claude-sonnet',
  requested_model: 'sonnet',
  effective_model: MODEL,
  route_decision_id: `dec_${randomUUID().replaceAll('-', '')}`,
  policy_id: 'pin-implementers',
  policy_revision: 12,
  snapshot_hash: SNAPSHOT_HASH,
  ttl_seconds: 86_400,
})

/** Sends `count` mint requests and returns the last response. No key is revoked, which is the worst case for memory. */
export async function mintKeys(
  gateway: RunningProxy,
  count: number,
  connections: number,
  expectedReason = 'matched-policy',
  v3Fields?: object,
) {
  let startedCount = 0
  let lastResponse: MintV2Response | undefined
  const runWorker = async () => {
    const client = createClient(gateway)
    while (startedCount < count) {
      const body = JSON.stringify({ ...buildMintRequest(startedCount++), ...v3Fields })
      const response = await client.request({
        method: 'POST',
        path: v3Fields ? '/control/v3/keys' : '/control/v2/keys',
        headers: gateway.headers,
        body,
      })
      lastResponse = (await response.body.json()) as MintV2Response
      assert.equal(lastResponse.decision.reason, expectedReason)
    }
    await client.close()
  }
  await Promise.all(Array.from({ length: connections }, runWorker))
  return lastResponse
}

/** Sends `count` 1 KB requests with the bound key `token` for JSON responses: the main benchmark's `small` workload. */
export const sendRequests = (gateway: RunningProxy, token: unknown, count: number, connections: number) =>
  generateLoad(
    { ...gateway, headers: { authorization: `Bearer ${token}` } },
    { bodies: SMALL_BODIES, connections },
    (startedCount) => startedCount < count,
  )

/** Returns the median latency of five GET requests to `path`. */
export async function measureGetLatencyMs({ url, headers }: RunningProxy, path: string): Promise<number> {
  const latenciesMs: number[] = []
  while (latenciesMs.length < 5) {
    const startMs = performance.now()
    const response = await fetch(url + path, { headers })
    await response.text()
    assert.equal(response.status, 200)
    latenciesMs.push(performance.now() - startMs)
  }
  return latenciesMs.sort((left, right) => left - right)[2] as number
}
