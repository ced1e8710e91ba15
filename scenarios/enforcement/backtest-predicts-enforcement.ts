import assert from 'node:assert/strict'
import type { BacktestResponse } from '../../src/factory/api/wire.ts'
import { type RunOptions, SpawnRefused } from '../../src/factory/spawn/spawner.ts'
import { REPO, scenario } from '../../world/index.ts'
import { toSpawnRefused } from '../spawn/_support.ts'
import { buildDefaultModelPolicy, buildGuardrail, configureTwoRepositories, HOST, OTHER_REPO } from './_support.ts'

const SPAWNS: Array<Partial<RunOptions>> = [
  { repo: REPO, role: 'explorer' },
  { repo: REPO, role: 'explorer' },
  { repo: OTHER_REPO, role: 'explorer' },
  { repo: REPO, creditFailover: true },
  { repo: REPO, env: { ANTHROPIC_MODEL: 'glm-5.3' } },
  { repo: REPO, env: { ANTHROPIC_MODEL: 'claude-sonnet-4-6' } },
  { repo: OTHER_REPO, creditFailover: true },
  { repo: REPO, argv: ['aider'] },
]
const policies = [
  buildDefaultModelPolicy('explorers', { roles: ['explorer'] }, ['haiku']),
  buildGuardrail({ provider_lock: 'anthropic', forbid_direct_bypass: true }),
]

export default scenario({
  guarantee:
    'A backtest writes nothing, and predicts the moves, refusals and cost that the same spawns have once its draft is enforced.',
  seeds: 1,
  async run(world) {
    const { factory, gateway, sleep } = world
    const runSpawns = async () => {
      const rowCount = gateway.ledger().length
      const outcomes = []
      for (const options of SPAWNS) outcomes.push(await factory.spawn(options).catch(toSpawnRefused))
      await sleep(1000)
      const cost = gateway
        .ledger()
        .slice(rowCount)
        .reduce((sum, row) => sum + Number(row.cost_usd ?? row.estimated_cost_usd), 0)
      return {
        refusedCount: outcomes.filter((outcome) => outcome instanceof SpawnRefused).length,
        cost: cost.toFixed(8),
      }
    }
    const runBacktest = async (body: object, since: number): Promise<BacktestResponse> =>
      (await factory.api(`/api/gateway/policies/backtest?scope=host&since=${new Date(since).toISOString()}`, { body }))
        .json
    configureTwoRepositories(world)
    await factory.spawn({ repo: REPO, role: 'explorer' })
    await sleep(1000)
    const startMs = factory.host.nowMs()
    const recorded = await runSpawns()
    await factory.start()

    const filesBefore = factory.host.files.readAll()
    const mutation = { kind: 'apply', policies, expected_revision: 0 }
    const backtest = await runBacktest(mutation, startMs)
    assert.deepEqual(factory.host.files.readAll(), filesBefore)
    assert.deepEqual(
      [backtest.spawn_count, backtest.moved_count, backtest.refused_count, backtest.unmetered_count],
      [8, 3, 3, 1],
    )
    const { spawn_count, repo, principal, policy_id, before, after } = backtest.rows[0] ?? {}
    assert.deepEqual(
      [spawn_count, repo, principal, policy_id, before, after],
      [
        2,
        REPO,
        'explorer',
        'explorers',
        { model: 'claude-opus-5-6', account_id: 'legacy-anthropic' },
        { model: 'claude-haiku-5-5', account_id: 'legacy-anthropic' },
      ],
    )

    await factory.mutate(mutation, HOST)
    await factory.enforce(['*'])
    const enforcedMs = factory.host.nowMs()
    const enforced = await runSpawns()
    assert.deepEqual(
      [backtest.recorded_cost_usd?.toFixed(8), backtest.projected_cost_usd?.toFixed(8), backtest.refused_count],
      [recorded.cost, enforced.cost, enforced.refusedCount],
    )
    assert.notEqual(recorded.cost, enforced.cost)

    await gateway.stop()
    const { moved_count, refused_count, recorded_cost_usd, cost_problem } = await runBacktest({}, enforcedMs)
    assert.deepEqual([moved_count, refused_count, recorded_cost_usd], [0, 3, null])
    assert.match(cost_problem?.cause ?? '', /did not answer/)
  },
})
