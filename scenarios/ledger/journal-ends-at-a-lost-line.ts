import assert from 'node:assert/strict'
import { STATE_DIR, scenario } from '../../world/index.ts'

const JOURNAL_PATH = `${STATE_DIR}/request-journal.jsonl`

export default scenario({
  guarantee: 'If a power cut loses a line of the request journal, recovery uses the lines before it and none after it.',
  // The edit stands for a power cut within 100 ms of the last two requests.
  waives: ['forwarded-request-has-a-row'],
  seeds: 1,
  async run({ gateway, upstream, until }) {
    const keys = [await gateway.boundKey(), await gateway.boundKey(), await gateway.boundKey()] as const
    upstream.answerAll(() => ({ headersAfterMs: 60_000 }))
    for (const [index, { token }] of keys.entries()) {
      gateway.send(token).catch(() => {})
      await until(() => upstream.requests.length > index)
    }
    gateway.kill()
    const { files } = gateway.host
    files.write(JOURNAL_PATH, (files.read(JOURNAL_PATH) ?? '').replace(keys[1].key_id, '\0'.repeat(26)))

    await gateway.start()

    assert.deepEqual(
      gateway.ledger().map((row) => row.key_id),
      [keys[0].key_id],
    )
  },
})
