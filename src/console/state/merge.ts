// Pure three-way merge of JSON values. `base` is the common ancestor of the `local` and `remote` versions.

export interface Versions<Value> {
  base: Value
  local: Value
  remote: Value
}

export interface MergeConflict {
  /** Depends on `path` and both values, so that a choice lapses when either value changes again. */
  id: string
  path: string[]
  /** Undefined if that side removed the entry. */
  local: unknown
  remote: unknown
}

/** The selected side of each conflict, by `MergeConflict.id`. */
export type ConflictChoices = Readonly<Record<string, 'local' | 'remote'>>

interface MergeContext {
  path: string[]
  choices: ConflictChoices
  conflicts: MergeConflict[]
}

/** Merges versions that all differ from each other. */
export type Merger<Value> = (versions: Versions<Value>, context: MergeContext) => Value

/** Compares JSON values. Key order is ignored, and an undefined property equals an absent one. */
export function areEqual(left: unknown, right: unknown): boolean {
  if (typeof left !== 'object' || typeof right !== 'object' || left === null || right === null) return left === right
  return Object.keys({ ...left, ...right }).every((key) => areEqual(Reflect.get(left, key), Reflect.get(right, key)))
}

/** Returns the merged value and every conflict. A conflict that `choices` omits takes its local value. */
export function mergeThreeWay<Value>(versions: Versions<Value>, merger: Merger<Value>, choices: ConflictChoices = {}) {
  const conflicts: MergeConflict[] = []
  return { merged: mergeVersions(versions, merger, { path: [], choices, conflicts }), conflicts }
}

function mergeVersions<Value>(versions: Versions<Value>, merger: Merger<Value>, context: MergeContext): Value {
  const { base, local, remote } = versions
  if (areEqual(local, base)) return remote
  return areEqual(remote, base) || areEqual(local, remote) ? local : merger(versions, context)
}

function resolveConflict<Value>(versions: Versions<Value>, { path, choices, conflicts }: MergeContext): Value {
  const { local, remote } = versions
  const id = JSON.stringify([path, local, remote])
  conflicts.push({ id, path, local, remote })
  return versions[choices[id] ?? 'local']
}

const appendPath = (context: MergeContext, key: string): MergeContext => ({ ...context, path: [...context.path, key] })

const mapVersions = <Input, Output>(
  versions: Versions<Input>,
  convert: (value: Input) => Output,
): Versions<Output> => ({
  base: convert(versions.base),
  local: convert(versions.local),
  remote: convert(versions.remote),
})

/** Merges an object by field. A field without an entry in `mergers` is atomic: two different changes conflict. */
export function createObjectMerger<Value extends object>(
  mergers: { [Field in keyof Value]?: Merger<Value[Field]> },
): Merger<Value> {
  return (versions, context) => {
    const fields = Object.keys({ ...versions.local, ...versions.remote }) as Array<keyof Value & string>
    const entries = fields.map((field) => {
      const fieldVersions = mapVersions(versions, (value) => value[field])
      return [field, mergeVersions(fieldVersions, mergers[field] ?? resolveConflict, appendPath(context, field))]
    })
    return Object.fromEntries(entries) as Value
  }
}

interface ListOptions<Entry> {
  /** Identifies an entry across versions. The default is its string value. */
  getKey?(entry: Entry): string
  /** Merges an entry that both sides changed. By default that is a conflict. */
  mergeEntry?: Merger<Entry>
  /** Two incompatible orders conflict. Otherwise the remote order is used. */
  isOrdered?: boolean
  /** The empty list matches every value, so emptying it is not a removal of entries. */
  isEmptyWildcard?: boolean
}

/** Merges a list by entry: the result has both sides' additions, removals and changes. Undefined counts as empty. */
export function createListMerger<Entry>(options: ListOptions<Entry> = {}) {
  const { getKey = String, mergeEntry = resolveConflict, isOrdered = false, isEmptyWildcard = false } = options
  const mergeOptionalEntry: Merger<Entry | undefined> = (versions, context) =>
    Object.values(versions).includes(undefined)
      ? resolveConflict(versions, context)
      : mergeEntry(versions as Versions<Entry>, context)

  return (versions: Versions<Entry[] | undefined>, context: MergeContext): Entry[] => {
    const indexes = mapVersions(versions, (entries = []) => indexEntries(entries, getKey))
    const { keys, hasOrderConflict } = mergeKeyOrder(mapVersions(indexes, (index) => [...index.keys()]))
    if (isOrdered && hasOrderConflict) return resolveConflict(versions, context) ?? []
    const merged = keys.flatMap((key) => {
      const entryVersions = mapVersions(indexes, (index) => index.get(key))
      return mergeVersions(entryVersions, mergeOptionalEntry, appendPath(context, key)) ?? []
    })
    const isAnyEmpty = [merged.length, indexes.local.size, indexes.remote.size].includes(0)
    return isEmptyWildcard && isAnyEmpty ? (resolveConflict(versions, context) ?? []) : merged
  }
}

/** A repeated key, as in an unfinished form, gets a suffix so that no entry is dropped. */
function indexEntries<Entry>(entries: Entry[], getKey: (entry: Entry) => string): Map<string, Entry> {
  const index = new Map<string, Entry>()
  for (const entry of entries) {
    let key = getKey(entry)
    while (index.has(key)) key += ' '
    index.set(key, entry)
  }
  return index
}

/** Returns the keys of both sides, in the order of the side that reordered their shared keys. */
function mergeKeyOrder(versions: Versions<string[]>): { keys: string[]; hasOrderConflict: boolean } {
  const sharedKeys = new Set(versions.local).intersection(new Set(versions.remote))
  const order = mapVersions(versions, (keys) => keys.filter((key) => sharedKeys.has(key)))
  const isLocalOrderNewer = areEqual(order.remote, order.base) && !areEqual(order.local, order.base)
  const [primary, secondary] = isLocalOrderNewer ? [versions.local, versions.remote] : [versions.remote, versions.local]
  const keys = [...primary]
  // Insert each key that only `secondary` has before its successor there.
  let successorIndex = keys.length
  for (const key of secondary.toReversed()) {
    if (sharedKeys.has(key)) successorIndex = keys.indexOf(key)
    else keys.splice(successorIndex, 0, key)
  }
  const isRemoteOrderValid = areEqual(order.local, order.base) || areEqual(order.local, order.remote)
  return { keys, hasOrderConflict: !isLocalOrderNewer && !isRemoteOrderValid }
}
