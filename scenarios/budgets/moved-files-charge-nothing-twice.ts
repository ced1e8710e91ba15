import assert from 'node:assert/strict'
import { STATE_DIR, scenario } from '../../world/index.ts'
import { COST_USD } from '../proxy/_support.ts'

export default scenario({
  guarantee:
    'Removing the request journal of a running gateway, or restoring or reordering the rows of a stopped one, changes no budget total.',
  seeds: 3,
  async run({ gateway, budgets, choose, sleep }) {
    const { files } = gateway.host
    const { token } = await gateway.boundKey()
    const { ledgerPath } = gateway.settings
    const readLines = () => (files.read(ledgerPath) ?? '').split(/(?<=\n)/)
    await budgets.set({ id: 'team', limit_usd: 1 })
    await gateway.send(token)
    await sleep(300)
    const archivedLines = readLines()
    const edit = choose.each('edit', ['remove journal', 'remove both', 'restore archive', 'reorder rows'])
    if (edit === 'remove both' || edit === 'restore archive') files.remove(ledgerPath)
    if (edit.startsWith('remove')) files.remove(`${STATE_DIR}/request-journal.jsonl`)
    await gateway.send(token)
    await sleep(300)

    await gateway.stop()
    if (edit === 'restore archive') files.write(ledgerPath, [...readLines(), ...archivedLines].join(''))
    if (edit === 'reorder rows') files.write(ledgerPath, readLines().reverse().join(''))
    await gateway.start()

    assert.equal((await budgets.getUsage('team')).spent_usd, 2 * COST_USD)
  },
})
