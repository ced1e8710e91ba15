import * as z from 'zod'
import { Failure } from '../../protocol/failure.ts'
import { redactText } from '../../protocol/secrets.ts'
import { buildSuggestionHint, findNearestName } from '../../protocol/suggest.ts'
import { normalizeName, truncateCodePoints } from '../../protocol/text.ts'
import { type Document, EMPTY_VALUE, type FieldPath } from './yaml.ts'

type JsonSchema = z.core.JSONSchema.JSONSchema

interface FieldProblem {
  path: FieldPath
  cause: string
  hint: string
}

const TYPE_MESSAGES: Record<string, [name: string, hint: string]> = {
  array: ['a list', 'put the values in square brackets'],
  object: ['an object', 'write keys and values, or {} for none'],
  record: ['an object', 'write keys and values, or {} for none'],
  string: ['a string', 'put the value in quotes'],
  boolean: ['true or false', 'write true or false, without quotes'],
  number: ['a number', 'write digits, without quotes'],
  int: ['an integer', 'write digits, without quotes'],
}

/** Parses `document` with `schema`. Throws a `Failure` with the file, line and field of the first error. */
export function validateDocument<Schema extends z.ZodType>(document: Document, schema: Schema): z.output<Schema> {
  const { data, error } = schema.safeParse(document.value)
  if (error && normalizeEnumValues(document.value, error.issues)) return validateDocument(document, schema)
  // A misspelled key is also reported as a missing key, so `unrecognized_keys` takes precedence.
  const issue = error?.issues.find(({ code }) => code === 'unrecognized_keys') ?? error?.issues[0]
  if (!issue) return data as z.output<Schema>
  const { path, cause, hint } = describeSchemaIssue(issue, getValueAtPath(document.value, issue.path), schema)
  throw createFieldFailure(document, path, cause, hint)
}

/** Normalizes enum values in `root` in place (`Planner` to `planner`). Returns whether any value changed. */
function normalizeEnumValues(root: unknown, issues: z.core.$ZodIssue[]): boolean {
  let normalized = false
  for (const issue of issues) {
    const actual = getValueAtPath(root, issue.path)
    if (issue.code !== 'invalid_value' || typeof actual !== 'string' || !issue.values.includes(normalizeName(actual)))
      continue
    Object.assign(getValueAtPath(root, issue.path.slice(0, -1)) as object, {
      [issue.path.at(-1) ?? '']: normalizeName(actual),
    })
    normalized = true
  }
  return normalized
}

export const createFieldFailure = (document: Document, path: FieldPath, cause: string, hint: string): Failure =>
  new Failure('usage', `${document.getSourceLocation(path)}: ${formatFieldPath(path)} ${cause}`, hint)

function describeSchemaIssue(issue: z.core.$ZodIssue, actual: unknown, schema: z.ZodType): FieldProblem {
  const { path } = issue
  if (actual === undefined) return { path, cause: 'is missing', hint: 'add it' }
  if (actual === EMPTY_VALUE && issue.code !== 'invalid_type')
    return { path, cause: 'has no value', hint: 'fill it in, or remove it' }
  switch (issue.code) {
    case 'unrecognized_keys': {
      const [key = ''] = issue.keys
      return { path: [...path, key], cause: 'is not a known key', hint: getUnknownKeyHint(schema, path, key) }
    }
    case 'invalid_value': {
      const choices = issue.values.map(String)
      if (typeof actual !== 'string')
        return { path, cause: 'must be a single name', hint: buildSuggestionHint('', choices) }
      return { path, cause: `cannot be "${formatExcerpt(actual)}"`, hint: buildSuggestionHint(actual, choices) }
    }
    case 'invalid_type': {
      const [name, hint] = TYPE_MESSAGES[issue.expected] ?? [issue.expected, 'correct it']
      if (actual === null || actual === EMPTY_VALUE)
        return { path, cause: `has no value, and must be ${name}`, hint: 'fill it in, or remove it' }
      return { path, cause: `must be ${name}`, hint }
    }
    case 'too_small':
      return { path, cause: issue.origin === 'string' ? 'is empty' : 'is too small', hint: formatBoundHint(issue) }
    case 'too_big':
      return { path, cause: issue.origin === 'string' ? 'is too long' : 'is too large', hint: formatBoundHint(issue) }
    default:
      return { path, cause: issue.message, hint: (issue.code === 'custom' && issue.params?.hint) || 'correct it' }
  }
}

const formatBoundHint = (issue: z.core.$ZodIssueTooSmall | z.core.$ZodIssueTooBig): string =>
  `use ${issue.code === 'too_small' ? `at least ${issue.minimum}` : `at most ${issue.maximum}`}${issue.origin === 'string' ? ' characters' : ''}`

/** Suggests a similar key or, if `key` is valid at another nesting level (an indentation error), where to move it. */
function getUnknownKeyHint(schema: z.ZodType, path: FieldPath, key: string): string {
  const schemaNodes = [...walkSchema(z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' }), [])]
  const matchesPath = (node: SchemaNode) =>
    node.path.length === path.length && node.path.every((segment, index) => segment === '*' || segment === path[index])
  const knownKeys = schemaNodes.find(matchesPath)?.keys ?? []
  const owningNode = schemaNodes.find(({ keys }) => keys.includes(key))
  if (!owningNode || findNearestName(key, knownKeys) === key.toLowerCase()) return buildSuggestionHint(key, knownKeys)
  return `move it ${owningNode.path.length === 0 ? 'to the top level' : `under ${owningNode.path.join('.')}`}`
}

interface SchemaNode {
  path: string[]
  keys: string[]
}

function* walkSchema(jsonSchema: unknown, path: string[]): Generator<SchemaNode> {
  if (typeof jsonSchema !== 'object' || jsonSchema === null) return
  const { properties = {}, items, additionalProperties, anyOf } = jsonSchema as JsonSchema
  // `anyOf` represents a nullable field.
  if (anyOf) return yield* walkSchema(anyOf[0], path)
  yield { path, keys: Object.keys(properties) }
  for (const [key, member] of Object.entries(properties)) yield* walkSchema(member, [...path, key])
  yield* walkSchema(items ?? additionalProperties, [...path, '*'])
}

const getValueAtPath = (root: unknown, path: FieldPath): unknown =>
  path.reduce((value, segment) => (value as Record<PropertyKey, unknown> | null | undefined)?.[segment], root)

// Redact before truncating: a truncated secret no longer matches its pattern.
const formatExcerpt = (text: string): string => truncateCodePoints(redactText(text), 80)

const formatFieldPath = (path: FieldPath): string =>
  path
    .map((segment) => (typeof segment === 'number' ? `[${segment}]` : `.${formatExcerpt(String(segment))}`))
    .join('')
    .replace(/^\./, '') || 'the content'
