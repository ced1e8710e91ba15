import { Failure } from '../../protocol/failure.ts'
import { type Document, parseYaml } from './yaml.ts'

export type { Document, FieldPath } from './yaml.ts'

/** Decodes `bytes` as UTF-8. A byte order mark is preserved, so that an edit can write it back. */
export function decodeText(name: string, bytes: Uint8Array): string {
  try {
    return new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(bytes)
  } catch {
    throw new Failure('usage', `${name} is not UTF-8 text`, 'save it as UTF-8')
  }
}

// Strings are matched first, so that `//` in a URL and `/*` in a glob are not treated as comments.
const STRING_OR_COMMENT =
  /"[^"\\\n]*(?:\\.[^"\\\n]*)*"?|(?<=[\s,:[{])'[^'\n]*'|(?<!\S)#.*|(?<![:/])\/\/.*|(?<!\w)\/\*[\s\S]*?(?:\*\/|$)/g
const STRING_AND_COLON = /"[^"\\]*(?:\\.[^"\\]*)*"(\s*:)?/g
const LEADING_COMMENTS = /^(?:\s+|#.*|\/\/.*|\/\*[\s\S]*?\*\/)*/

/** Whether `text` starts with a brace or bracket (flow style, in which YAML is a superset of JSON). */
const isBracketed = (text: string): boolean => /[{[]/.test(text.charAt(LEADING_COMMENTS.exec(text)?.[0].length ?? 0))

/**
 * Replaces each lone CR in `text` with LF and, in JSON, blanks the byte order mark and comments. Offsets are preserved.
 */
export function normalizeSourceText(text: string): string {
  const lines = text.replace(/\r(?!\n)/g, '\n')
  if (!isBracketed(lines)) return lines
  return lines
    .replace(/^\ufeff/, ' ')
    .replace(STRING_OR_COMMENT, (match) => (/^["']/.test(match) ? match : match.replace(/[^\n]/g, ' ')))
}

/** YAML or JSON, with `#`, `//` and block comments. Each `---` section that is not empty is a document. */
export function parseDocuments(name: string, text: string): Document[] {
  // Every spawn parses the settings, and plain JSON needs no normalization.
  const value = parseStrictJson(text) ?? parseStrictJson(normalizeSourceText(text))
  const parseAsYaml = () => parseYaml(name, normalizeSourceText(text))
  if (value === undefined) return parseAsYaml()
  return [{ value, getSourceLocation: (path) => parseAsYaml()[0]?.getSourceLocation(path) ?? name }]
}

/** Parses `text` as exactly one object. Braces are required, because truncated block YAML could still parse. */
export function parseJsonObject(name: string, text: string, example = '{"repos": {"acme/project-x": {}}}'): Document {
  const start = text.startsWith('{') ? text : normalizeSourceText(text).trimStart()
  const hint = `it must hold one JSON object, such as ${example}`
  if (start === '') throw new Failure('usage', `${name} is empty`, hint)
  const [document, ...others] = start.startsWith('{') ? parseDocuments(name, text) : []
  if (!document || others.length > 0) throw new Failure('usage', `${name} is not a JSON object`, hint)
  return document
}

/** Returns undefined unless `text` is JSON without duplicate keys, of which `JSON.parse` silently keeps the last. */
function parseStrictJson(text: string): unknown {
  try {
    const value: unknown = JSON.parse(text)
    let sourceKeyCount = 0
    for (const [, colon] of text.matchAll(STRING_AND_COLON)) if (colon) sourceKeyCount++
    return sourceKeyCount === countKeys(value) ? value : undefined
  } catch {
    return undefined
  }
}

function countKeys(value: unknown): number {
  if (typeof value !== 'object' || value === null) return 0
  const members = Object.values(value)
  return members.reduce((sum, member) => sum + countKeys(member), Array.isArray(value) ? 0 : members.length)
}
