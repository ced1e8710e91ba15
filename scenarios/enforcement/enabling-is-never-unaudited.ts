import assert from 'node:assert/strict'
import { REPO, scenario } from '../../world/index.ts'
import { AUDIT_PATH, SETTINGS_PATH } from './_support.ts'

export default scenario({
  guarantee:
    'After a crash or disk error at any step of enabling, enforcement is off or has its audit record, and a retry succeeds.',
  seeds: 2,
  async run({ factory, choose }) {
    const { files, faults } = factory.host
    const isEnabled = () => JSON.parse(files.read(SETTINGS_PATH) ?? '').gateway_enforced_repos !== undefined
    const getAuditedList = () => files.readRows(AUDIT_PATH).at(-1)?.payload.after.gateway_enforced_repos
    const fault = choose.each('fault', ['crash', 'error']) === 'crash' ? faults.crashAnywhere() : faults.failAnywhere()

    await factory.enforce().catch((error: unknown) => assert(fault.injectedAt, error as Error))
    fault.stop()
    if (isEnabled()) assert.deepEqual(getAuditedList(), [REPO])

    await factory.enforce()
    factory.host.powerCut('all')
    assert.deepEqual([isEnabled(), getAuditedList()], [true, [REPO]])
  },
})
