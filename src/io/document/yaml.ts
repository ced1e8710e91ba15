import { createRequire } from 'node:module'
import type * as Yaml from 'yaml'
import { Failure } from '../../protocol/failure.ts'
import { redactText } from '../../protocol/secrets.ts'
import { truncateCodePoints } from '../../protocol/text.ts'

export type FieldPath = readonly PropertyKey[]

/** A parsed, user-edited file. */
export interface Document {
  value: unknown
  /** Returns `file:line` of the field at `path`, or of its nearest existing ancestor. */
  getSourceLocation(path: FieldPath): string
}

/** The value of `key:` with nothing after it. No schema accepts it, so an unfinished line is not read as null. */
export const EMPTY_VALUE = Symbol('empty value')

// Loaded lazily: `yaml` is slow to load and strict JSON does not need it. `import()` would make every caller await real
// disk I/O.
export const loadYamlLibrary = (): typeof Yaml => createRequire(import.meta.url)('yaml')

// High enough for `MAX_POLICIES` policies to share an anchor, and low enough to reject exponential alias expansion.
const MAX_ALIAS_USES = 10_000

const DUPLICATE_KEY_HINT = 'keep one; in a policy file, a line with --- starts the next policy'
const QUOTE_VALUE_HINT = 'put a value that starts with a symbol, such as * or !, in quotes'
const HINTS: Partial<Record<Yaml.ErrorCode, string>> = {
  TAB_AS_INDENT: 'indent with spaces',
  BAD_ALIAS: QUOTE_VALUE_HINT,
  BAD_SCALAR_START: QUOTE_VALUE_HINT,
  TAG_RESOLVE_FAILED: QUOTE_VALUE_HINT,
}

/** Lines that pasting from a web page leaves, and that the parser reports as an unrelated error. */
const PASTE_PROBLEMS: Array<[pattern: RegExp, cause: string, hint: string]> = [
  [/^```/m, 'this is a Markdown code fence', 'remove the lines that start with ```'],
  [/^(?:[ -]*|[\w -]+:)\u00a0/m, 'this line has a non-breaking space', 'replace it with an ordinary space'],
]

export function parseYaml(name: string, text: string): Document[] {
  const { LineCounter, parseAllDocuments } = loadYamlLibrary()
  const lineCounter = new LineCounter()
  const formatLocation = (offset: number) => `${name}:${lineCounter.linePos(offset).line}`
  const throwParseError = (offset: number, cause: string, hint: string): never => {
    throw new Failure('usage', `${formatLocation(offset)}: ${truncateCodePoints(redactText(cause), 200)}`, hint)
  }
  // `uniqueKeys` is off because the library's duplicate check is quadratic and does not report the key.
  const options = { lineCounter, prettyErrors: false, merge: true, uniqueKeys: false, logLevel: 'error' } as const
  return parseAllDocuments(text, options).flatMap((parsed) => {
    const [parseError] = [...parsed.errors, ...parsed.warnings]
    const hint = 'check the indentation, commas, quotes and brackets there, and that the file is complete'
    if (parseError?.code === 'RESOURCE_EXHAUSTION')
      throwParseError(parseError.pos[0], 'the values are nested too deeply', hint)
    for (const [pattern, cause, pasteHint] of parseError ? PASTE_PROBLEMS : []) {
      const offset = text.search(pattern)
      if (offset >= 0) throwParseError(offset, cause, pasteHint)
    }
    if (parseError) throwParseError(parseError.pos[0], parseError.message, HINTS[parseError.code] ?? hint)
    validateKeysAndAliases(parsed, throwParseError)
    let value: unknown
    try {
      value = parsed.toJS({ maxAliasCount: MAX_ALIAS_USES })
    } catch (error) {
      throwParseError(parsed.range[0], (error as Error).message, 'write the values out in place of the aliases')
    }
    return value === null
      ? []
      : [{ value, getSourceLocation: (path: FieldPath) => formatLocation(getFieldOffset(parsed.contents, path)) }]
  })
}

/** Rejects duplicate keys in a map and aliases without an anchor, and sets omitted values to `EMPTY_VALUE`. */
function validateKeysAndAliases(
  parsed: Yaml.Document,
  throwParseError: (offset: number, cause: string, hint: string) => never,
): void {
  const { visit, isAlias, isMap, isScalar, Scalar } = loadYamlLibrary()
  const anchors = new Set<string | undefined>()
  visit(parsed, {
    Pair(_, pair) {
      if (pair.value === null || (isScalar(pair.value) && pair.value.value === null && pair.value.source === ''))
        pair.value = new Scalar(EMPTY_VALUE)
    },
    Node(_, node) {
      const offset = node.range?.[0] ?? 0
      if (!isAlias(node)) anchors.add(node.anchor)
      else if (!anchors.has(node.source))
        throwParseError(offset, `*${node.source} is read as an alias with no anchor`, QUOTE_VALUE_HINT)
      const keys = new Set<string>()
      for (const { key } of isMap(node) ? node.items : []) {
        if (!isScalar(key))
          return throwParseError(offset, 'a key must be plain text', 'check the brackets and colons there')
        const name = String(key.value)
        if (keys.has(name)) throwParseError(key.range?.[0] ?? offset, `${name} is given twice`, DUPLICATE_KEY_HINT)
        keys.add(name)
      }
    },
  })
}

function getFieldOffset(root: Yaml.ParsedNode | null, path: FieldPath): number {
  const { isMap, isSeq, isScalar } = loadYamlLibrary()
  let node = root
  let offset = root?.range[0] ?? 0
  for (const segment of path) {
    const pair = isMap(node) ? node.items.find(({ key }) => isScalar(key) && String(key.value) === segment) : undefined
    const item = isSeq(node) && typeof segment === 'number' ? node.items[segment] : undefined
    offset = (pair?.key ?? item)?.range?.[0] ?? offset
    node = pair?.value ?? item ?? null
  }
  return offset
}
