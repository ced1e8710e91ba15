import { readFileSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import { expect, test } from 'vitest'
import { nodeDisk } from '../../node/disk.ts'
import { toCanonicalJson } from '../../protocol/canonical.ts'
import { isSuccessor, parseVerifiedRecord, sealRecord, verifyChain } from './chain.ts'
import { parsePartialAuditRecord } from './record.ts'

const getFixturePath = (name) =>
  fileURLToPath(new URL(`../../../fixtures/vectors/data-root/clean/acme-project-x/routing/${name}`, import.meta.url))
const readFixtureLines = (name) => readFileSync(getFixturePath(name), 'utf8').trimEnd().split('\n')
const parseLine = (text) => parseVerifiedRecord(Buffer.from(text))
const payload = { recorded_at: '2026-08-22T12:00:00.000Z', note: 'caf\u00e9', count: 3 }

test.each([
  ['policy-audit.jsonl', 8],
  ['shadow-decisions.jsonl', 2],
])("HydraFlow's %s verifies", async (name, record_count) => {
  const result = await verifyChain(nodeDisk, getFixturePath(name))
  expect(result).toEqual({ verified: true, record_count, broken_at_seq: null, torn: false })
})

test('sealing a payload of HydraFlow gives the hashes that it wrote', () => {
  const [first, second] = readFixtureLines('shadow-decisions.jsonl').map((line) => JSON.parse(line))
  expect(sealRecord(null, first.payload).record.record_hash).toBe(first.record_hash)
  expect(sealRecord(first, second.payload).record.record_hash).toBe(second.record_hash)
})

test('a line is the canonical form of its record', () => {
  const { record, line } = sealRecord(null, payload)
  expect(line).toBe(`${toCanonicalJson(record)}\n`)
  expect(parseLine(line)).toEqual(record)
})

test('tampering-is-detected: a change to any one character of a line fails it, the time included', () => {
  const line = sealRecord(null, payload).line.trimEnd()
  const undetectedLines = [...line].flatMap((character, index) => {
    const altered = line.slice(0, index) + (character === '1' ? '2' : '1') + line.slice(index + 1)
    return parseLine(altered) ? [altered] : []
  })
  expect(undetectedLines).toEqual([])
})

test('parsePartialAuditRecord parses no policy, but detects a changed character or a policy inserted into an empty set', () => {
  const stored = JSON.parse(readFixtureLines('policy-audit.jsonl')[0]).payload
  const buildLine = (policies) => sealRecord(null, { ...stored, ...payload, policies }).line.trimEnd()
  const parseLinePartially = (text) => parsePartialAuditRecord(Buffer.from(text))
  const line = buildLine(stored.policies)

  expect(stored.policies).not.toEqual([])
  expect(parseLinePartially(line).payload).toEqual({ ...stored, ...payload, policies: [] })
  expect(parseLinePartially(JSON.stringify(JSON.parse(line), null, 1).replaceAll('\n', ''))).toEqual(parseLine(line))
  const altered = [...line].map(
    (character, index) => line.slice(0, index) + (character === '1' ? '2' : '1') + line.slice(index + 1),
  )
  expect(altered.filter(parseLinePartially)).toEqual([])
  expect(parseLinePartially(buildLine([]).replace('"policies":[', '$&{"id":"extra"}'))).toBeNull()
})

test('a second payload after the one that was hashed is rejected', () => {
  const line = sealRecord(null, payload).line.trimEnd()
  expect(parseLine(`${line.slice(0, -1)},"payload":${JSON.stringify({ ...payload, count: 4 })}}`)).toBeNull()
})

test('a line that a tool has re-spaced or given a carriage return still verifies', () => {
  const { record, line } = sealRecord(null, payload)
  expect(parseLine(line.replace('\n', '\r'))).toEqual(record)
  expect(parseLine(JSON.stringify(record, null, 1).replaceAll('\n', ''))).toEqual(record)
})

test('a record follows only the one that it was sealed after', () => {
  const [first, second, third] = readFixtureLines('policy-audit.jsonl').map(parseLine)
  expect([isSuccessor(null, first), isSuccessor(first, second)]).toEqual([true, true])
  expect([
    isSuccessor(null, second),
    isSuccessor(first, third),
    isSuccessor({ ...third, seq: 0 }, second),
  ]).not.toContain(true)
})

test('audit-is-redacted: decoded strings are redacted before they are hashed', () => {
  const { line } = sealRecord(null, { ...payload, note: 'password="correct horse"', next: 'kept' })
  expect(parseLine(line).payload).toMatchObject({ note: '[REDACTED:secret-assignment]', next: 'kept' })
})
