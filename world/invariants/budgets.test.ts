// Triggers a violation of each budget invariant, by rewriting the files of a stopped gateway or forging a view.
import { expect, test } from 'vitest'
import { withFile, writeAll } from '../../src/io/files.ts'
import { runSeed } from '../explore/plan.ts'
import { buildMessageBody, STATE_DIR, type World } from '../index.ts'

const JOURNAL_PATH = `${STATE_DIR}/request-journal.jsonl`
const LEDGER_PATH = `${STATE_DIR}/requests.jsonl`

/** Writes through the disk port, because invariants skip files edited through `files`. */
async function rewriteFile({ gateway }: World, path: string, transform: (text: string) => string) {
  await gateway.stop()
  const text = transform(gateway.host.files.read(path) ?? '')
  await gateway.host.run(({ disk }) => withFile(disk, path, 'overwrite', (file) => writeAll(file, text)))
  await gateway.start()
}

/** Serves one request, makes the gateway believe that it cost `units`, and sends another. */
async function spendWithForgedTotal(world: World, units: number, limits: { budgetUsd?: number; keyUsd?: number }) {
  if (limits.budgetUsd) await world.budgets.set({ id: 'team', limit_usd: limits.budgetUsd })
  const { token } = await world.gateway.boundKey({ max_cost_usd: limits.keyUsd })
  await world.gateway.send(token)
  await rewriteFile(world, JOURNAL_PATH, (text) => text.replaceAll('"spent":"89775000"', `"spent":"${units}"`))
  await world.gateway.send(token)
}

const appendBudgetRemoval = (causeViolation) => async (world: World) => {
  await causeViolation(world)
  await world.budgets.remove('team')
}

const VIOLATION_CASES = {
  'overspend-below-one-request': {
    'a budget that forgot its spend': appendBudgetRemoval((world) =>
      spendWithForgedTotal(world, 0, { budgetUsd: 0.005 }),
    ),
    'a key that forgot its spend': (world) => spendWithForgedTotal(world, 0, { keyUsd: 0.005 }),
  },
  'no-refusal-while-money-remains': {
    'a budget that overcounts': appendBudgetRemoval((world) => spendWithForgedTotal(world, 1e10, { budgetUsd: 0.5 })),
    'a key that overcounts': (world) => spendWithForgedTotal(world, 1e10, { keyUsd: 0.5 }),
  },
  'spent-equals-ledger': {
    'a total that is off by one unit': (world) => spendWithForgedTotal(world, 89_775_001, { budgetUsd: 0.5 }),
  },
  'no-reservation-outlives-request': {
    async 'a view that still shows a reservation'(world) {
      const budget = await world.budgets.set({ id: 'team', limit_usd: 1 })
      await world.gateway.boundKey()
      world.budgets.list = async () => [{ ...budget, usage: [{ ...budget.usage[0], reserved_usd: 0.01 }] }]
    },
  },
  'forwarded-request-has-a-row': {
    async 'a request that was open at a kill'(world) {
      world.upstream.answerNext({ termination: 'stall' })
      const request = world.gateway.open((await world.gateway.boundKey()).token)
      request.outgoing.end(JSON.stringify(buildMessageBody()))
      await request.head
      world.gateway.kill()
      await world.gateway.start()
      await rewriteFile(world, LEDGER_PATH, () => '')
    },
  },
}

for (const [name, cases] of Object.entries(VIOLATION_CASES)) {
  test.each(Object.entries(cases))(`${name} catches %s`, async (_, run) => {
    expect((await runSeed({ guarantee: '', run }, 1)).run.violation).toMatchObject({ kind: 'invariant', name })
  })
}
