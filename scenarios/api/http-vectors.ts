import assert from 'node:assert/strict'
import type { HistoryEntry, PreviewResponse } from '../../src/factory/api/wire.ts'
import type { MatrixCell } from '../../src/factory/policy/matrix.ts'
import { DATA_ROOT, OPERATOR_TOKEN, readFixture, readFixtureDirectory, scenario } from '../../world/index.ts'

const VECTORS = readFixture('vectors/workspace-http.jsonl')
  .trimEnd()
  .split('\n')
  .map((line) => JSON.parse(line))
  .map((vector) => ({
    ...vector,
    files: vector.start === 'empty' ? {} : readFixtureDirectory(`vectors/${vector.start}`),
  }))

const AUTHORIZATION_HEADERS: Record<string, string> = { operator: `Bearer ${OPERATOR_TOKEN}`, wrong: 'Bearer wrong' }

const toCellRow = ({ key, state, outcome, reason, policy_id, effective_model, account_id }: MatrixCell) => [
  key,
  state,
  outcome,
  reason,
  policy_id,
  effective_model,
  account_id,
]

/** Converters for the response fields that the test vectors store as arrays of rows, keyed by field name. */
const ROW_CONVERTERS = {
  cells: ({ cells }: { cells: MatrixCell[] }) => cells.map(toCellRow),
  changed_cells: ({ after, cells }: PreviewResponse) =>
    after.cells.filter(({ key }) => cells.some((cell) => cell.key === key && cell.changed)).map(toCellRow),
  records: ({ records }: { records: HistoryEntry[] }) =>
    records.map(({ seq, payload }) => [seq, payload.kind, payload.outcome, payload.new_revision]),
}

export default scenario({
  guarantee: "The policy routes return HydraFlow's response for every recorded HTTP test vector.",
  adr: ['0140 D1', '0140 D2', '0140 D3'],
  seeds: 1,
  async run({ factory, choose }) {
    const name = choose.each(
      'vector',
      VECTORS.map((vector) => vector.name),
    )
    const { files, steps, host = {} } = VECTORS.find((vector) => vector.name === name)
    const { operator_token_set = true, ...settings } = host
    factory.host.files.writeAll(DATA_ROOT, files)
    factory.configure(settings)
    await factory.start(operator_token_set ? {} : { HYDRAFLOW_OPERATOR_TOKEN: undefined })

    for (const [stepIndex, { method, path, auth, body, expect }] of steps.entries()) {
      const { status, json } = await factory.api(path, {
        method,
        body,
        headers: { authorization: AUTHORIZATION_HEADERS[auth] },
      })
      for (const [key, expected] of Object.entries(expect)) {
        const actual =
          key === 'status'
            ? status
            : key in ROW_CONVERTERS
              ? ROW_CONVERTERS[key as keyof typeof ROW_CONVERTERS](json)
              : json[key]
        assert.deepEqual(actual, expected, `step ${stepIndex}, ${key}: ${JSON.stringify(actual)}`)
      }
    }
  },
})
