import assert from 'node:assert/strict'
import { ACCOUNTS_PATH, getKeyPath, scenario } from '../../world/index.ts'
import { buildStreamResponse, hasLastEvent, SSE_EVENTS, STREAMING_REQUEST } from '../proxy/_support.ts'
import { startWithAccounts } from './_support.ts'

export default scenario({
  guarantee:
    'A reload applies new keys and accounts to the next request and ends no stream; a bad file keeps the old values and is reported.',
  seeds: 2,
  async run(world) {
    const { gateway, accounts, upstream, until } = world
    const { files } = gateway.host
    const main = { id: 'main', headers: { 'anthropic-workspace-id': 'workspace-1' } }
    const { traceRequest } = await startWithAccounts(world, [main])
    const key = await accounts.mintKey()
    const getUpstreamKey = async () => {
      assert.equal(await traceRequest(key), '200 main')
      assert.equal(upstream.requests.at(-1)?.headers['anthropic-workspace-id'], 'workspace-1')
      return upstream.requests.at(-1)?.headers['x-api-key']
    }
    const getReportedErrors = async () =>
      (await gateway.control('GET', '/control/v2/accounts')).json.reload_errors
        .map(({ detail }: never) => detail)
        .join()

    upstream.answerNext(buildStreamResponse([...SSE_EVENTS.slice(0, 2), 60_000, ...SSE_EVENTS.slice(2)]))
    const openStream = gateway.send(key.token, STREAMING_REQUEST)
    await until(() => upstream.requests.length === 1)
    const secondKey = accounts.rotateKey('main')
    assert.notEqual(await getUpstreamKey(), secondKey)
    assert.deepEqual(await accounts.reload(), [])
    assert.equal(await getUpstreamKey(), secondKey)

    for (const content of ['', `export KEY=${secondKey}`]) {
      files.write(getKeyPath('main'), content)
      await accounts.reload()
      assert.match(await getReportedErrors(), /^account main: its api_key_file (is empty|must hold only the key)/)
      assert.equal(await getUpstreamKey(), secondKey)
    }

    const thirdKey = accounts.rotateKey('main')
    for (const [content, expectedError] of [
      ['accounts:\n  - id: main\n    provider: anthropic\n    api_key: x\n', /accounts.json.*4.*api_key/],
      ['accounts: []', /no account has a key/],
    ] as const) {
      files.write(ACCOUNTS_PATH, content)
      await accounts.reload()
      assert.match(await getReportedErrors(), expectedError)
      assert.equal(await getUpstreamKey(), thirdKey)
    }

    accounts.configure([{ ...main, repo_ids: ['other/*'] }, { id: 'added' }])
    await accounts.reload()
    assert.equal(await getReportedErrors(), '')
    assert.equal(await traceRequest(key), 'account-not-allowed')
    assert.equal(await traceRequest(await accounts.mintKey()), '200 added')
    accounts.configure([{ id: 'added' }])
    await accounts.reload()
    assert.equal(await traceRequest(key), 'account-not-configured')
    assert(hasLastEvent((await openStream).text))
  },
})
