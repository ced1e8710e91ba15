import assert from 'node:assert/strict'
import * as fc from 'fast-check'
import type { SpawnResult } from '../../../src/factory/spawn/spawner.ts'
import type { LedgerRow } from '../../../src/protocol/ledger.ts'
import { REPO } from '../../../world/index.ts'
import { defineAction, defineFeature } from '../_feature.ts'

const MODEL = 'claude-sonnet-4-6'
const TOLERANCE_USD = 1e-9

const getRowCost = (row: LedgerRow): number => row.cost_usd ?? row.estimated_cost_usd ?? 0
const sumCosts = (rows: LedgerRow[]): number => rows.reduce((sum, row) => sum + getRowCost(row), 0)

/** Agents send several requests, in sequence or at once, under a cost limit and a timeout. */
export default defineFeature({
  name: 'spawns',
  usesFactory: true,
  sometimes: ['a spawn reached its cost limit', 'a receipt was compared with the ledger'],
  actions: {
    spawnLoop: defineAction(1, {
      requestCount: fc.integer({ min: 1, max: 4 }),
      isParallel: fc.boolean(),
      maxCostUsd: fc.constantFrom(null, 1e-6, 0.005, 100),
      timeoutSeconds: fc.constantFrom(null, null, 0.05),
    }),
  },
  createDriver(swarm) {
    const { factory, gateway, agents, reached } = swarm.world
    const results: SpawnResult[] = []

    // Agents of other features have no `REQUEST_COUNT`, and send one request.
    agents.behave(async (agent) => {
      const requests = Array.from({ length: Number(agent.env.REQUEST_COUNT ?? 1) })
      if (agent.env.IS_PARALLEL) await Promise.all(requests.map(() => agent.sendRequest()))
      else for (const _ of requests) await agent.sendRequest()
      return agent.requests.every(({ response }) => response?.status === 200 && response.complete) ? 0 : 1
    })

    const listRows = ({ route }: SpawnResult) => gateway.ledger().filter(({ key_id }) => key_id === route.keyId)

    function checkOverspend(result: SpawnResult): void {
      const { keyId, maxCostUsd = Number.POSITIVE_INFINITY } = result.route
      const rows = listRows(result)
      const maxRowCost = Math.max(0, ...rows.map(getRowCost))
      assert(sumCosts(rows) - maxRowCost < maxCostUsd, `${keyId} spent ${sumCosts(rows)} of ${maxCostUsd}`)
    }

    /** Requires that no fault is enabled, because one can lose an unsynced row or the receipt. */
    function checkReceipt(result: SpawnResult, requestCount: number): void {
      const { route, receipt } = result
      const rows = listRows(result)
      assert(receipt, `${route.keyId} has no receipt`)
      assert.deepEqual([receipt.requests, rows.length], [requestCount, requestCount])
      assert(Math.abs(receipt.total_cost_usd - sumCosts(rows)) < TOLERANCE_USD, `${route.keyId} has a wrong receipt`)
      reached('a receipt was compared with the ledger')
      if (!receipt.refusals['budget-exhausted']) return
      assert(receipt.total_cost_usd >= Number(route.maxCostUsd), `${route.keyId} was refused below its limit`)
      reached('a spawn reached its cost limit')
    }

    return {
      actions: {
        async spawnLoop({ requestCount, isParallel, maxCostUsd, timeoutSeconds }) {
          const result = await factory
            .spawn({
              repo: REPO,
              role: 'looper',
              argv: ['claude', '--model', MODEL],
              env: { REQUEST_COUNT: String(requestCount), IS_PARALLEL: isParallel ? '1' : '' },
              maxCostUsd: maxCostUsd ?? undefined,
              timeoutSeconds: timeoutSeconds ?? undefined,
            })
            .catch((error: unknown) => swarm.assertExpectedFailure(error))
          if (!result) return
          assert.equal(result.route.maxCostUsd, maxCostUsd ?? undefined)
          if (!swarm.mayFail && result.ending === 'exited') checkReceipt(result, requestCount)
          results.push(result)
        },
      },
      checkFinalState: async () => results.forEach(checkOverspend),
    }
  },
})
