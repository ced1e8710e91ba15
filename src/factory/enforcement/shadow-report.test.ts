import { fileURLToPath } from 'node:url'
import { expect, test } from 'vitest'
import { nodeDisk } from '../../node/disk.ts'
import { classifyDivergence } from './shadow.ts'
import { buildShadowReport, findShadowRecord } from './shadow-report.ts'

const root = fileURLToPath(new URL('../../../fixtures/vectors/data-root/clean', import.meta.url))

test("HydraFlow's own shadow chain is verified and counted", async () => {
  expect(await buildShadowReport(nodeDisk, root, 'acme/project-x')).toMatchObject({
    total: 2,
    agreed: 0,
    chain: { verified: true },
    by_role: [{ role: 'implementer', divergence: { 'provider-and-model': 1, 'not-selected': 1 } }],
    by_mechanism: [{ mechanism: 'role-dial', total: 2 }],
  })
})

test.each([
  ['dec_64f58d0df6471db58b91a003e03d0865', 0],
  ['dec_666ad7e370cfab9d66482b646a2f73b4', 1],
])('%s is found, with the divergence that HydraFlow recorded', async (id, seq) => {
  const { payload, ...record } = await findShadowRecord(nodeDisk, root, 'acme/project-x', id)
  expect(record.seq).toBe(seq)
  expect(classifyDivergence(payload.actual, payload.proposed)).toBe(payload.divergence)
})

test('an unknown decision is not found', async () => {
  expect(await findShadowRecord(nodeDisk, root, 'acme/project-x', `dec_${'0'.repeat(32)}`)).toBeNull()
})
