import assert from 'node:assert/strict'
import { STATE_DIR, scenario } from '../../world/index.ts'
import { COST_USD } from '../proxy/_support.ts'

const JOURNAL_PATH = `${STATE_DIR}/request-journal.jsonl`

export default scenario({
  guarantee:
    'A damaged or newer request journal fails startup unmodified. Without the journal, budgets are rebuilt from the ledger.',
  seeds: 1,
  async run({ gateway, budgets, choose }) {
    const { files } = gateway.host
    await budgets.set({ id: 'team', limit_usd: 1 })
    await gateway.send((await gateway.boundKey()).token)
    await gateway.stop()
    const [search, replacement, message] = choose.each('edit', [
      ['"counters":', '"counters"', 'request-journal.jsonl is damaged'],
      ['"version":1}', '"version":2}', 'has format version 2'],
    ] as const)
    const editedText = (files.read(JOURNAL_PATH) ?? '').replace(search, replacement)
    files.write(JOURNAL_PATH, editedText)

    await assert.rejects(gateway.start(), new RegExp(message))
    assert.equal(files.read(JOURNAL_PATH), editedText)

    files.remove(JOURNAL_PATH)
    await gateway.start()
    assert.equal((await budgets.getUsage('team')).spent_usd, COST_USD)
  },
})
