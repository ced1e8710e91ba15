import { mkdtempDisposableSync, truncateSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { afterAll, expect, test } from 'vitest'
import * as z from 'zod'
import { nodeDisk } from '../../node/disk.ts'
import { MAX_DOCUMENT_BYTES, readTypedFile } from './read.ts'

const directory = mkdtempDisposableSync(join(tmpdir(), 'hfroute-test-'))
afterAll(() => directory.remove())
const path = join(directory.path, 'file')
const schema = z.strictObject({ name: z.string(), lock: z.enum(['a']).nullable().default(null) })

function readText(text) {
  writeFileSync(path, text)
  return readTypedFile(nodeDisk, path, schema, 'hint')
}

test.each([
  'name: x',
  '\ufeff# note\r\nname: x\r\nlock: null\r\n',
  '---\nname: x\nlock: ~\n---\n',
  '\ufeff{\r\n\t// note\r\n\t"name": "x",\r\n}',
])('%j is accepted', async (text) => expect(await readText(text)).toEqual({ name: 'x', lock: null }))

test.each([
  ['name: x\nlock:\n', 'file:2: lock has no value'],
  ['name: x\nlock: # later\n', 'file:2: lock has no value'],
  ['{name: x,\nlock}', 'file:2: lock has no value'],
  ['name:', 'file:1: name has no value, and must be a string'],
  ['{"name": "x",\n"name": "y"}', 'file:2: name is given twice'],
  ['name: x\nlokc: a', 'file:2: lokc is not a known key'],
  ['name: x\n---\nname: y', 'file:3: a second document starts here'],
  ['# nothing', 'file is empty'],
])('%j is rejected', (text, message) => expect(readText(text)).rejects.toThrow(message))

test.each([
  ['```yaml\nname: x\n```\n', 'file:1: this is a Markdown code fence'],
  ['name: x\n```\n', 'file:2: this is a Markdown code fence'],
  ['# \u00a0\nname:\u00a0x\nlock: a', 'file:2: this line has a non-breaking space'],
])('%j, as pasted from a page, is rejected with its cause', (text, message) =>
  expect(readText(text)).rejects.toThrow(message),
)

test('a missing file, a directory and an oversized file are rejected', async () => {
  await expect(readTypedFile(nodeDisk, `${path}-missing`, schema, '')).rejects.toThrow('does not exist')
  await expect(readTypedFile(nodeDisk, directory.path, schema, '')).rejects.toThrow('cannot be read (EISDIR)')
  truncateSync(path, MAX_DOCUMENT_BYTES + 1)
  await expect(readTypedFile(nodeDisk, path, schema, '')).rejects.toThrow('is over 8 MB')
})
