import assert from 'node:assert/strict'
import { serveFactory } from '../../src/factory/api/server.ts'
import { DATA_ROOT, FACTORY_URL, scenario } from '../../world/index.ts'
import { formatOutcome } from './_support.ts'

export default scenario({
  guarantee:
    "The factory serves only the console's files, with a Content-Security-Policy that forbids framing and external content.",
  adr: ['0140 D9'],
  seeds: 1,
  async run({ factory, client }) {
    const sendGetRequest = (path: string) => client('operator').send({ url: FACTORY_URL + path })
    const { ports } = factory.host.startProcess()
    await serveFactory({ dataRoot: DATA_ROOT, env: {}, ports, consoleDirectory: '/console' })
    assert.match((await sendGetRequest('/')).json.detail, /not been built/)

    factory.host.files.writeAll('/console', { 'index.html': '<!doctype html>', 'assets/index-a1.js': 'run()' })
    const [page, scriptResponse] = [
      await sendGetRequest('/?repo=acme/project-x&routingView=audit'),
      await sendGetRequest('/assets/index-a1.js'),
    ]
    assert.deepEqual([page.text, page.headers['cache-control']], ['<!doctype html>', 'no-store'])
    assert.deepEqual(
      [scriptResponse.text, scriptResponse.headers['content-type']],
      ['run()', 'text/javascript; charset=utf-8'],
    )

    for (const path of ['/assets/..%2f..%2fdata%2fhfroute.json', '/assets/../../data/hfroute.json', '/assets/gone.js'])
      assert.equal(formatOutcome(await sendGetRequest(path)), '404 not-found')
    for (const { headers } of [page, await sendGetRequest('/healthz'), await sendGetRequest('/nowhere')]) {
      assert.match(String(headers['content-security-policy']), /^default-src 'none';.*frame-ancestors 'none'$/)
      assert.equal(headers['x-content-type-options'], 'nosniff')
    }
  },
})
