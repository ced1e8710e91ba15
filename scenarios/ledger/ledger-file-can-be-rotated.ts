import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import { COST_USD } from '../proxy/_support.ts'

export default scenario({
  guarantee:
    'After the ledger file is renamed, removed, replaced or truncated, later rows are in the file at its path, once, and budgets do not reset.',
  seeds: 1,
  async run({ gateway, budgets, choose, sleep, race }) {
    const { files } = gateway.host
    const path = gateway.settings.ledgerPath
    await budgets.set({ id: 'team', limit_usd: 1 })
    const { token } = await gateway.boundKey()
    await gateway.send(token)
    const oldText = files.read(path) ?? ''
    const edits = {
      renamed: () => files.rename(path, `${path}.1`),
      removed: () => files.remove(path),
      truncated: () => files.write(path, ''),
      replaced() {
        files.write(`${path}.new`, oldText)
        files.rename(`${path}.new`, path)
      },
    }
    const edit = choose.each('file', ['renamed', 'removed', 'truncated', 'replaced'] as const)

    edits[edit]()
    const followUp = choose.each('then', ['nothing', 'SIGHUP', 'a kill'])
    if (followUp === 'SIGHUP') assert.deepEqual([await gateway.reload(), files.exists(path)], [[], true])
    if (followUp === 'a kill') await sleep(200)
    for (const { status } of await race(2, () => gateway.send(token))) assert.equal(status, 200)
    if (followUp === 'a kill') gateway.kill()
    if (followUp === 'a kill') await gateway.start()

    const rowCount = edit === 'replaced' ? 3 : 2
    assert.deepEqual(
      gateway.ledger().map(({ status }) => status),
      Array(rowCount).fill('completed'),
    )
    if (edit === 'renamed') assert.equal(files.read(`${path}.1`), oldText)
    assert.equal((await gateway.control('GET', '/control/v2/spend')).json.total.requests, rowCount)
    assert.equal((await budgets.getUsage('team')).spent_usd, Math.round(3 * COST_USD * 1e10) / 1e10)
  },
})
