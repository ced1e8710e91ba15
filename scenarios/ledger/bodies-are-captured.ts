import assert from 'node:assert/strict'
import { buildMessageBody, scenario } from '../../world/index.ts'
import { assertLedgerRow, SSE_EVENTS, STREAMING_REQUEST } from '../proxy/_support.ts'

const SLUG = 'acme-project-x'
const CAPTURE_OPTIONS = { repo_class: 'hydraflow', capture_bodies: true } as const

export default scenario({
  guarantee:
    'Bodies are captured only for a key with capture_bodies whose repository is listed, and are deleted on expiry.',
  adr: ['0141 D4'],
  proves: ['capture-list-matches-exactly'],
  seeds: 5,
  stores: ['file', 'postgres'],
  async run({ gateway, choose, sleep }) {
    const { files, faults } = gateway.host
    const { bodyDir } = gateway.settings
    files.write(`${bodyDir}/notes.txt`, 'not ours')
    const isBound = choose.each('bound', [true, false])
    const repo_slug = isBound ? SLUG : 'acme/project-x'
    await gateway.start({ GATEWAY_BODY_CAPTURE_REPOS: repo_slug, GATEWAY_BODY_RETENTION_SECONDS: '600' })
    const { token } = await (isBound
      ? gateway.boundKey(CAPTURE_OPTIONS)
      : gateway.unboundKey({ ...CAPTURE_OPTIONS, repo_slug }))

    await gateway.send((await gateway.boundKey({ repo_class: 'hydraflow' })).token)
    if (isBound) await gateway.send(token, { body: buildMessageBody('claude-opus-4-8') })
    assert.deepEqual(files.list(bodyDir), ['notes.txt'])

    await gateway.send(token, STREAMING_REQUEST)
    const row = gateway.ledger().at(-1)
    assertLedgerRow(row, { body_capture_policy: 'full', body_capture_complete: true })
    assert.equal(files.read(`${bodyDir}/${row?.body_capture_id}.request.body`), JSON.stringify(STREAMING_REQUEST.body))
    assert.equal(files.read(`${bodyDir}/${row?.body_capture_id}.response.body`), SSE_EVENTS.join(''))

    const diskFullFault = faults.fill(({ path }) => path.startsWith(bodyDir))
    assert.equal((await gateway.send(token, STREAMING_REQUEST)).text, SSE_EVENTS.join(''))
    assertLedgerRow(gateway.ledger().at(-1), { status: 'completed', body_capture_complete: false })
    diskFullFault.stop()

    if (choose.each('restarts', [false, true])) {
      await gateway.start({ GATEWAY_BODY_CAPTURE_REPOS: 'acme/project-y' })
      await gateway.send(token)
      assertLedgerRow(gateway.ledger().at(-1), {
        status: 'completed',
        body_capture_policy: 'metadata-only',
        body_capture_id: null,
      })
    }
    await sleep(500_000)
    assert(files.exists(`${bodyDir}/${row?.body_capture_id}.request.body`))
    await sleep(200_000)
    assert.deepEqual(files.list(bodyDir), ['notes.txt'])
  },
})
