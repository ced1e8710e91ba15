import assert from 'node:assert/strict'
import * as fc from 'fast-check'
import type { ActiveRoutesView } from '../../../src/protocol/views.ts'
import { buildMessageBody } from '../../../world/index.ts'
import { defineAction, defineFeature, indexArbitrary as index } from '../_feature.ts'
import { assertTotals } from '../_meter.ts'
import { pickItem } from '../_swarm.ts'
import { KeyMinter } from './_key-minter.ts'
import { beginExpiryCheck, beginKeyCheck, MODELS, type TrackedKey } from './_key-model.ts'

const MAX_EXPIRY_WAIT_MS = 2000
const replica = fc.nat(1)
const rarely = fc.constantFrom(false, false, false, true)

/** Clients mint, use and revoke bound and unbound keys, on any replica. */
export default defineFeature({
  name: 'keys',
  sometimes: [
    'a mint was replayed',
    'a revoked key was refused',
    'a key was refused at its exact expiry',
    'the attempt table was full',
    'the mint log was compacted',
  ],
  actions: {
    mint: defineAction(3, { attempt: fc.nat(3), replica, copyCount: fc.constantFrom(1, 1, 3) }),
    mintInvalid: defineAction(1, { index, replica }),
    mintUnbound: defineAction(2, { model: fc.constantFrom(...MODELS), isShortLived: rarely, replica }),
    request: defineAction(8, { index, replica, stream: fc.boolean(), isWrongModel: rarely, disconnects: rarely }),
    revoke: defineAction(2, { index, replica }),
    // Obsolete records make the mint log reach its compaction threshold.
    revokeUnknown: defineAction(1, { count: fc.integer({ min: 2, max: 6 }) }),
    list: defineAction(1, { replica }),
    spend: defineAction(1, { replica }),
    atExpiry: defineAction(2, {
      index,
      offsetMs: fc.constantFrom(0, 0, -1),
      call: fc.constantFrom('request', 'request', 'revoke', 'list', 'mint'),
    }),
  },
  createDriver(swarm) {
    const { gateway, sleep, reached } = swarm.world
    const minter = new KeyMinter(swarm)
    const { keys } = minter
    let requestCount = 0

    async function sendRequest(
      key: TrackedKey | undefined,
      options: Partial<Record<'stream' | 'isWrongModel' | 'disconnects', boolean>> & { replica?: number } = {},
    ) {
      if (!key) return
      const isWrongModel = key.isBound && options.isWrongModel
      const model = isWrongModel ? MODELS.find((other) => other !== key.model) : key.model
      const checkKey = beginKeyCheck(swarm, keys)
      const call = swarm.getGateway(options.replica ?? 0).open(key.token)
      // A unique `max_tokens` lets the invariants match this request with its upstream request.
      call.outgoing.end(
        JSON.stringify(buildMessageBody(model, { stream: options.stream, max_tokens: 2000 + requestCount++ })),
      )
      if (options.disconnects) return sleep(requestCount % 12).then(() => call.outgoing.destroy())
      const response = await swarm.awaitResponse(call.readResponse())
      if (!response || (response.status === 429 && swarm.mayFail)) return

      const liveStatus = isWrongModel ? 409 : 200
      const expectedStatuses = { live: [liveStatus], dead: [401], either: [liveStatus, 401] }[checkKey(key)]
      assert(expectedStatuses.includes(response.status), `expected status ${expectedStatuses}, got ${response.status}`)
      if (response.status === 200) assert(response.text.includes(model ?? ''), 'the response is for another model')
      if (response.status !== 401) return
      if (key.revocation === 'acknowledged') reached('a revoked key was refused')
      else if (gateway.host.nowMs() === key.expiresAtMs) reached('a key was refused at its exact expiry')
    }

    async function revokeKey(key: TrackedKey | undefined, replicaIndex = 0) {
      if (!key) return
      const [revocationBefore, checkExpiry] = [key.revocation, beginExpiryCheck(swarm)]
      if (revocationBefore === 'never') key.revocation = 'requested'
      const path = `/control/v1/keys/${key.key_id}`
      const response = await swarm.awaitResponse(swarm.getGateway(replicaIndex).control('DELETE', path))
      if (!response) return
      assert.equal(response.status, 200, response.text)
      key.revocation = 'acknowledged'
      if (revocationBefore === 'acknowledged' || checkExpiry(key.expiresAtMs) === 'dead')
        assert.equal(response.json.revoked, false, 'a dead key was reported as revoked now')
      return response.json.receipt
    }

    async function listLeases({ replica }: { replica: number }) {
      const [knownKeys, checkKey] = [[...keys], beginKeyCheck(swarm, keys)]
      const response = await swarm.awaitResponse(swarm.getGateway(replica).control('GET', '/control/v2/routes/active'))
      const view: ActiveRoutesView | undefined = response?.json
      for (const key of view ? knownKeys : []) {
        const isListed = view?.leases.some(({ key_id }) => key_id === key.key_id)
        assert.notEqual(checkKey(key), isListed ? 'dead' : 'live', `a key is wrongly ${isListed ? '' : 'un'}listed`)
      }
    }

    /** Picks one of `records` that expires soon, and runs `action` with the clock paused `offsetMs` after its expiry. */
    async function runAtExpiry<Item extends { expiresAtMs: number }>(
      records: Item[],
      { index, offsetMs }: { index: number; offsetMs: number },
      action: (record: Item) => Promise<unknown>,
    ): Promise<void> {
      const getWaitMs = ({ expiresAtMs }: Item) => expiresAtMs + offsetMs - gateway.host.nowMs()
      const record = pickItem(
        records.filter((item) => getWaitMs(item) >= 0 && getWaitMs(item) <= MAX_EXPIRY_WAIT_MS),
        index,
      )
      if (!record) return
      await sleep(getWaitMs(record))
      // The model has one clock, and other features rely on a running one.
      const canPause = swarm.isExclusive && gateway.replicas.length === 1
      await (canPause ? gateway.host.withPausedClock(() => action(record)) : action(record))
    }

    return {
      async prepareInitialState() {
        await minter.mintBoundKey({ attempt: swarm.world.choose.between('first attempt', 1, 2) % 2, replica: 0 })
      },
      actions: {
        mint: ({ attempt, replica, copyCount }) =>
          Promise.all(
            Array.from({ length: copyCount }, (_, copy) => minter.mintBoundKey({ attempt, replica: replica + copy })),
          ),
        mintInvalid: (parameters) => minter.mintInvalidKey(parameters),
        mintUnbound: (parameters) => minter.mintUnboundKey(parameters),
        request: (parameters) => sendRequest(pickItem(keys, parameters.index), parameters),
        revoke: ({ index, replica }) => revokeKey(pickItem(keys, index), replica),
        async revokeUnknown({ count }) {
          for (let round = 0; round < count; round++)
            await swarm.awaitResponse(gateway.control('DELETE', `/control/v1/keys/${'0'.repeat(25)}${round}`))
        },
        list: listLeases,
        // Builds cached totals, which must still be correct in the final report.
        spend: ({ replica }) => swarm.awaitResponse(swarm.getGateway(replica).control('GET', '/control/v2/spend')),
        atExpiry({ index, offsetMs, call }) {
          const attempts = Array.from(minter.attempts, ([attempt, { expiresAtMs }]) => ({ attempt, expiresAtMs }))
          if (call === 'mint')
            return runAtExpiry(attempts, { index, offsetMs }, ({ attempt }) =>
              minter.mintBoundKey({ attempt, replica: 0 }),
            )
          const calls = { request: sendRequest, revoke: revokeKey, list: () => listLeases({ replica: 0 }) }
          return runAtExpiry(keys, { index, offsetMs }, (key) => calls[call](key))
        },
      },
      async checkFinalState() {
        if (gateway.host.logs.some(({ message }) => message === 'compacted the mint log'))
          reached('the mint log was compacted')
        await minter.mintUnboundKey({ model: MODELS[0], isShortLived: false, replica: 0 })
        await sendRequest(keys.at(-1), { replica: 1 })
        await listLeases({ replica: 1 })
        const [firstKey] = keys
        const receipt = await revokeKey(firstKey)
        if (receipt)
          assertTotals(
            receipt,
            gateway.ledger().filter((row) => row.key_id === firstKey?.key_id),
            'the receipt',
          )
      },
    }
  },
})
