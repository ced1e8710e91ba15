import { computeSha256Hex } from '../../protocol/canonical.ts'
import { COUNT_FIELDS, SPEND_DIMENSIONS } from '../../protocol/spend.ts'
import { BUDGET_DIMENSIONS, type Dimension, type GroupKeys, toGroupKeys } from './dimensions.ts'
import { addSums, createEmptySums, type Sums } from './sums.ts'

/** Increment it when a change to `getGroupKey`, `getRowCost` or this format makes stored rollups outdated. */
const ROLLUP_VERSION = 1

/**
 * A rollup with more groups is not stored, and a query uses the segment's children instead. This bounds memory use and
 * the time between event loop iterations.
 */
export const MAX_ROLLUP_GROUPS = 4000

/** The dimensions that one rollup groups by. */
export type Layout = readonly Dimension[]

/** A query uses the first layout that has all of its dimensions, so the smaller ones come first. */
export const SPEND_LAYOUTS: readonly Layout[] = [
  ...(['day', 'repo', 'role', 'model', 'policy', 'account'] as const).map((dimension) => [dimension]),
  ...(['role', 'model', 'policy', 'account'] as const).map((dimension) => ['day', 'repo', dimension] as const),
  ...(['issue', 'pr', 'spawn'] as const).map((dimension) => ['repo', dimension] as const),
  [...SPEND_DIMENSIONS, ...BUDGET_DIMENSIONS],
]

export type GroupConsumer = (keys: GroupKeys, sums: Sums) => void

export interface RollupHeader {
  /** Row timestamps. `newest` is below `oldest` if the segment has no rows. */
  oldest: string
  newest: string
  unreadableRows: number
}

/** The sums of one segment's rows for one layout. */
export interface Rollup extends RollupHeader {
  /** Null if there are more than `MAX_ROLLUP_GROUPS` groups. */
  forEachGroup: ((onGroup: GroupConsumer) => void) | null
}

/** Sums by the values of the dimensions in `layout`. */
export class GroupTable {
  readonly #layout: Layout
  readonly #groups = new Map<string, { keys: GroupKeys; sums: Sums }>()

  constructor(layout: Layout) {
    this.#layout = layout
  }

  get size(): number {
    return this.#groups.size
  }

  readonly add: GroupConsumer = (keys, sums) => {
    const id = JSON.stringify(this.#layout.map((dimension) => keys[dimension]))
    addSums(this.#groups.getOrInsertComputed(id, () => ({ keys, sums: createEmptySums() })).sums, sums)
  }

  forEachGroup(onGroup: GroupConsumer): void {
    for (const { keys, sums } of this.#groups.values()) onGroup(keys, sums)
  }

  /** Returns a JSON array with an array per group: its keys, its counts, and its two costs as strings. */
  encode(): string {
    const groups = Array.from(
      this.#groups,
      ([id, { sums }]) =>
        `${id.slice(0, -1)},${COUNT_FIELDS.map((field) => sums[field])},"${sums.cost}","${sums.estimatedCost}"]`,
    )
    return `[${groups}]`
  }
}

// The checksum covers `identity`, so one comparison detects both a damaged rollup and an outdated one.
const computeChecksum = (identity: string, layout: Layout, header: string, body: string): string =>
  computeSha256Hex(`${ROLLUP_VERSION}\n${identity}\n${layout}\n${header}\n${body}`)

/** @param identity Names the segment, its version and the prices. */
export function encodeRollup(identity: string, layout: Layout, header: RollupHeader, table: GroupTable | null): string {
  const lines = [JSON.stringify(header), table?.encode() ?? ''] as const
  return [computeChecksum(identity, layout, ...lines), ...lines].join('\n')
}

/** Returns null unless `content` is an intact result of `encodeRollup` for the same `identity` and `layout`. */
export function decodeRollup(identity: string, layout: Layout, content = ''): Rollup | null {
  const [checksum, header = '', body = ''] = content.split('\n', 3)
  if (checksum !== computeChecksum(identity, layout, header, body)) return null
  const offset = layout.length
  function forEachGroup(onGroup: GroupConsumer): void {
    for (const values of JSON.parse(body)) {
      onGroup(toGroupKeys(layout, values), {
        requests: values[offset],
        refused: values[offset + 1],
        unpriced: values[offset + 2],
        input_tokens: values[offset + 3],
        output_tokens: values[offset + 4],
        cache_read_input_tokens: values[offset + 5],
        cache_creation_input_tokens: values[offset + 6],
        cost: BigInt(values[offset + 7]),
        estimatedCost: BigInt(values[offset + 8]),
      })
    }
  }
  return { ...JSON.parse(header), forEachGroup: body === '' ? null : forEachGroup }
}
