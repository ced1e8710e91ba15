import assert from 'node:assert/strict'
import { scenario } from '../../world/index.ts'
import { MINT_LOG_PATH } from './_support.ts'

const replaceWithNulBytes = (text: string) => '\0'.repeat(text.length)

/**
 * Corruptions of a log whose last commit revokes a key. `expectedError` is the startup error, or null for a state that
 * a crash can produce.
 */
const LOG_CORRUPTIONS: Record<string, [corruptLog: (log: string) => string, expectedError: RegExp | null]> = {
  'an unfinished last commit': [(log) => `${log}{"crc32":"00`, null],
  'a last commit with a hole': [(log) => `${log}\0\0\0\0"}]}\n`, null],
  'a hole in an earlier commit': [(log) => log.replace(/"tokenHash"/, replaceWithNulBytes), /damaged at line 2/],
  'an altered commit': [(log) => log.replace('anthropic', 'anthropiC'), /damaged at line 2/],
  'an altered last commit': [(log) => log.replace('"revoked":"0', '"revoked":"1'), /damaged at line 4/],
  'a later format': [(log) => log.replace('"version":1', '"version":2'), /format version 2/],
  'some other file': [() => 'notes', /damaged at line 1/],
}

export default scenario({
  guarantee:
    'A torn last commit is discarded. Any other corruption of the mint log fails startup and leaves the file unmodified.',
  adr: ['0141 Consequences'],
  seeds: 1,
  async run({ gateway, choose }) {
    const [validKey, revokedKey] = [await gateway.boundKey(), await gateway.boundKey()]
    await gateway.revoke(revokedKey.key_id)
    await gateway.stop()
    const { files } = gateway.host
    const [corruptLog, expectedError] =
      LOG_CORRUPTIONS[choose.each('edit', Object.keys(LOG_CORRUPTIONS))] ?? assert.fail()
    const corruptedLog = corruptLog(files.read(MINT_LOG_PATH) ?? '')
    files.write(MINT_LOG_PATH, corruptedLog)

    if (expectedError) {
      await assert.rejects(gateway.start(), expectedError)
      assert.equal(files.read(MINT_LOG_PATH), corruptedLog)
      files.remove(MINT_LOG_PATH)
    }
    await gateway.start()

    assert.equal((await gateway.send(validKey.token)).status, expectedError ? 401 : 200)
    assert.equal((await gateway.send(revokedKey.token)).status, 401)
  },
})
