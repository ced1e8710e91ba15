import assert from 'node:assert/strict'
import {
  buildMintRequest,
  buildUnboundMintRequest,
  type DiskOperation,
  type Key,
  type SimGateway,
  STATE_DIR,
  type World,
} from '../../world/index.ts'

export const MINT_LOG_PATH = `${STATE_DIR}/mint.jsonl`

export const READ_ROUTES = [
  '/control/v2/accounts',
  '/control/v2/routes/active',
  '/control/v2/routes/recent',
  '/control/v2/spend',
  '/control/v2/governed-repos',
  '/metrics',
]

/** Matches operations on the mint log, its temporary file and their parent directory. */
export const isMintLogOperation = ({ path }: DiskOperation): boolean =>
  path.startsWith(MINT_LOG_PATH) || path === STATE_DIR

/** Blocks the commits of the lease store until `release`. */
export const holdLeaseCommits = ({ store, gateway, database }: World) =>
  store === 'postgres'
    ? database.faults.hold(({ name }) => ['claim', 'add', 'revoke'].includes(name))
    : gateway.host.faults.hold(({ call, path }) => call === 'sync' && path === MINT_LOG_PATH)

export async function getMetricValue(gateway: SimGateway, series: string): Promise<number> {
  const { text } = await gateway.control('GET', '/metrics')
  const line = text.split('\n').find((metricLine) => metricLine.startsWith(`${series} `))
  return Number(line?.slice(series.length))
}

export const countCompactions = (gateway: SimGateway): number =>
  gateway.host.logs.filter(({ message }) => message === 'compacted the mint log').length

/** Creates a client that tolerates failed requests and tracks the mints and revocations that `gateway` acknowledged. */
export function createMintModelClient(gateway: SimGateway) {
  const keyIdByAttemptId = new Map<string, string>()
  const liveKeys = new Set<Key>()
  const revokedKeys = new Set<Key>()

  async function sendControlRequest(method: string, path: string, body?: unknown) {
    const response = await gateway.control(method, path, body).catch(() => null)
    if (!response?.complete) return null
    assert([200, 201, 503].includes(response.status), `${method} ${path} returned unexpected status ${response.status}`)
    return response.status === 503 ? null : response.json
  }

  async function mintBoundKey(attemptId: string): Promise<Key | null> {
    const response = await sendControlRequest('POST', '/control/v2/keys', buildMintRequest(attemptId))
    if (!response) return null
    assert.equal(
      response.key_id,
      keyIdByAttemptId.get(attemptId) ?? response.key_id,
      `mint attempt ${attemptId} has two leases`,
    )
    keyIdByAttemptId.set(attemptId, response.key_id)
    if (response.token) liveKeys.add(response)
    return response.token ? response : null
  }

  return {
    mintBoundKey,
    async mintUnboundKey(): Promise<Key | null> {
      const key = await sendControlRequest('POST', '/control/v1/keys', buildUnboundMintRequest())
      if (key) liveKeys.add(key)
      return key
    },
    /** If the revocation is not acknowledged, `key` may be either valid or revoked. */
    async revokeKey(key: Key | null): Promise<void> {
      if (!key) return
      liveKeys.delete(key)
      if (await sendControlRequest('DELETE', `/control/v1/keys/${key.key_id}`)) revokedKeys.add(key)
    },
    /** Checks every acknowledged mint and revocation. Cuts the power first, so that only durable state passes. */
    async assertDurableState(): Promise<void> {
      gateway.host.powerCut()
      await gateway.start()
      await Promise.all(
        [...keyIdByAttemptId.keys()].map(async (attemptId) => assert.equal(await mintBoundKey(attemptId), null)),
      )
      const leasedKeyIds = (await gateway.leases()).map((lease) => lease.key_id)
      for (const { key_id } of liveKeys) assert(leasedKeyIds.includes(key_id), 'an acknowledged key was lost')
      for (const { key_id } of revokedKeys)
        assert(!leasedKeyIds.includes(key_id), 'a revoked key has a lease after the restart')
      const [key] = liveKeys
      if (key) assert.equal((await gateway.send(key.token)).status, 200)
    },
  }
}

export type MintModelClient = ReturnType<typeof createMintModelClient>

/** With this limit, the log is compacted once its record count exceeds twice the table's record count plus 3. */
export const SMALL_ATTEMPT_TABLE_ENV = { GATEWAY_MAX_TRACKED_ATTEMPTS: '3' }

/** Leaves 3 records in the table and 9 in the log. Revoking the returned key starts a compaction. */
export async function fillLogToCompactionThreshold(mintClient: MintModelClient): Promise<Key | null> {
  await mintClient.mintBoundKey('att-0')
  const keyToRevoke = await mintClient.mintUnboundKey()
  for (let round = 0; round < 3; round++) await mintClient.revokeKey(await mintClient.mintUnboundKey())
  return keyToRevoke
}
