import type * as Yaml from 'yaml'
import { normalizeSourceText } from './document.ts'
import { loadYamlLibrary } from './yaml.ts'

/**
 * Sets `key` to `value` in the JSON object at path `parents` by splicing `text`, which preserves comments, formatting
 * and line endings. `text` must be parsable, and the object at `parents` must exist.
 *
 * @param keepLength Pads a shorter value with spaces, so that every other byte of `text` keeps its offset.
 */
export function setJsonProperty(
  text: string,
  parents: string[],
  key: string,
  value: unknown,
  keepLength = false,
): string {
  const { isScalar, parseDocument } = loadYamlLibrary()
  const normalizedText = normalizeSourceText(text)
  const parent = parseDocument(normalizedText).getIn(parents, true) as Yaml.YAMLMap.Parsed
  const spliceText = (from: number, to: number, insert: string) => text.slice(0, from) + insert + text.slice(to)

  const existingValue = parent.items.find((pair) => isScalar(pair.key) && pair.key.value === key)?.value
  if (existingValue) {
    const [[start, end], json] = [existingValue.range, JSON.stringify(value)]
    const paddingBytes = keepLength ? Buffer.byteLength(text.slice(start, end)) - Buffer.byteLength(json) : 0
    return spliceText(start, end, json + ' '.repeat(Math.max(0, paddingBytes)))
  }

  const [open, close] = [parent.range[0], parent.range[1] - 1]
  const lastMember = parent.items.at(-1)
  const newline = text.includes('\r\n') ? '\r\n' : '\n'
  const getIndentation = (offset: number) =>
    /^[ \t]*/.exec(text.slice(normalizedText.lastIndexOf('\n', offset) + 1, offset))?.[0] ?? ''
  const isOneLine = !normalizedText.slice(open, close).includes('\n')
  const indent = lastMember && !isOneLine ? getIndentation(lastMember.key.range[0]) : `${getIndentation(open)}  `
  const member = `${newline}${indent}${JSON.stringify(key)}: ${JSON.stringify(value)}`

  // The new member goes after any comment, and the comma before it.
  const afterComments = text.slice(0, close).trimEnd().length
  const extended = spliceText(
    afterComments,
    afterComments,
    isOneLine ? `${member}${newline}${getIndentation(open)}` : member,
  )
  const afterMembers = normalizedText.slice(0, close).trimEnd().length
  const needsComma = lastMember && normalizedText[afterMembers - 1] !== ','
  return needsComma ? `${extended.slice(0, afterMembers)},${extended.slice(afterMembers)}` : extended
}

/**
 * Appends `item` to the top-level list `key` by splicing `text`, in the style of that list: block YAML or JSON. `text`
 * must be parsable, and the list must exist.
 */
export function appendListItem(text: string, key: string, item: object): string {
  const { parseDocument, stringify } = loadYamlLibrary()
  const normalizedText = normalizeSourceText(text)
  const list = parseDocument(normalizedText).get(key, true) as Yaml.YAMLSeq.Parsed
  const newline = text.includes('\r\n') ? '\r\n' : '\n'
  const insertText = (offset: number, insert: string) => text.slice(0, offset) + insert + text.slice(offset)
  const getIndentation = (offset: number) => ' '.repeat(offset - normalizedText.lastIndexOf('\n', offset) - 1)
  const lastItem = list.items.at(-1)

  if (!lastItem) return insertText(list.range[0] + 1, JSON.stringify(item))
  const itemEnd = normalizedText.slice(0, lastItem.range[1]).trimEnd().length
  if (list.flow) return insertText(itemEnd, `,${newline}${getIndentation(lastItem.range[0])}${JSON.stringify(item)}`)
  const lines = stringify([item], { lineWidth: 0 }).trimEnd().split('\n')
  const lineEnd = itemEnd + normalizedText.slice(itemEnd).search(/\r?\n|$/)
  return insertText(lineEnd, lines.map((line) => newline + getIndentation(list.range[0]) + line).join(''))
}
