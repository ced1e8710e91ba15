// After an outage, each rejected retry added a row to the spool, and the ledger stayed unwritable until the spool was
// empty.
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { openRowRecorder } from '../src/gateway/storage/postgres/row-recorder.ts'
import { StoreUnavailable } from '../src/io/outage.ts'
import { nodePorts } from '../src/node/ports.ts'

const MAX_RETRIES = 100

const buildRejectionRow = (index: number) => ({
  request_id: `request-${index}`,
  key_id: 'key',
  principal: { id: 'planner', issue_number: null },
  repo_slug: 'acme-api',
  timestamp: '2026-01-01T00:00:00.000Z',
  status: 'refused',
  refusal_reason: 'ledger-unavailable',
  input_tokens: 0,
  output_tokens: 0,
  cache_read_input_tokens: 0,
  cache_creation_input_tokens: 0,
})

test('the ledger becomes writable while agents keep retrying, and stores a row for every rejection', async () => {
  const spoolDirectory = mkdtempSync(join(tmpdir(), 'hfroute-spool-'))
  onTestFinished(() => rmSync(spoolDirectory, { recursive: true }))
  const storedRequestIds = new Set()
  let isAvailable = true
  async function insertBatch(rows) {
    if (!isAvailable) throw new StoreUnavailable('ECONNREFUSED')
    for (const { request_id } of rows) storedRequestIds.add(request_id)
  }
  let sentCount = 0
  const ports = nodePorts()
  // Append one more rejection row each time a spool file is delivered and unlinked.
  const unlinkFile = (path) => ports.disk.unlink(path).then(() => sentCount < MAX_RETRIES && appendRejection())
  const ledger = await openRowRecorder(
    { ...ports, disk: { ...ports.disk, unlink: unlinkFile } },
    insertBatch,
    spoolDirectory,
  )
  const appendRejection = () => new Promise((resolve) => ledger.finishRequest(buildRejectionRow(sentCount++), resolve))

  isAvailable = false
  await appendRejection()
  expect(ledger.isWritable()).toBe(false)
  isAvailable = true
  await expect.poll(ledger.isWritable, { timeout: 60_000 }).toBe(true)
  await ledger.close()

  expect(sentCount).toBeLessThan(MAX_RETRIES)
  expect(storedRequestIds.size).toBe(sentCount)
})
