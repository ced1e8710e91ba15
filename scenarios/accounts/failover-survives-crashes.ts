import assert from 'node:assert/strict'
import { catchCrash, scenario } from '../../world/index.ts'
import { ALL_CAUSES, NO_CREDIT, startWithAccounts } from './_support.ts'

export default scenario({
  guarantee:
    'After a crash at any step of a failover and a disable, the lease keeps its accounts and no invariant is violated.',
  stores: ['file', 'postgres'],
  sometimes: ['crashed'],
  seeds: 1,
  async run(world) {
    const { gateway, accounts, database, store, reached } = world
    const { responses, traceRequest } = await startWithAccounts(world, [
      { id: 'first' },
      { id: 'foreign', repo_ids: ['other/*'] },
      { id: 'unlisted' },
      { id: 'second' },
      { id: 'third' },
    ])
    const key = await accounts.mintKey({ ...ALL_CAUSES, account_pool: ['first', 'foreign', 'second', 'third'] })
    responses.first = NO_CREDIT

    // A crash at a read or a sync leaves the same records as one at the next write.
    const crash =
      store === 'postgres'
        ? database.faults.crashAnywhere({ match: ({ name }) => /requests$|append$/.test(name) })
        : gateway.host.faults.crashAnywhere({ match: ({ call, path }) => call === 'write' && path.endsWith('.jsonl') })
    await traceRequest(key).catch(() => {})
    await accounts.setState('second', 'disabled').catch(() => {})
    await traceRequest(key).catch(() => {})
    crash.stop()
    if (crash.injectedAt) reached('crashed')
    if (!gateway.isUp) await catchCrash(gateway.start())

    const isDisabled = (await accounts.getView('second')).administrative_state === 'disabled'
    assert.match(await traceRequest(key), isDisabled ? /^200 (first )?third$/ : /^200 (first )?second$/)
  },
})
