/**
 * `primary` is the request's own model. `additional` must be a model id or null. `shorthand` is a model id if it is a
 * string, and may also be an object or a list of either.
 */
export type ModelRole = 'primary' | 'additional' | 'shorthand'

/** Describes one position in a request body to the JSON scanner. */
export interface BodySchema {
  modelRole: ModelRole | null
  /** If not null, the scanner records the value under this name. */
  fieldName: string | null
  /** Applies if the value is an object. Other members are not inspected. */
  members: Array<{ key: string; schema: BodySchema }>
  /** Applies to each element if the value is an array. Null if its elements are not inspected. */
  elements: BodySchema | null
}

export interface ScannedField {
  /** An object or array is represented by an empty one. */
  value: unknown
  /** The offset of the value's first byte. */
  start: number
  /** True for an object that has no member. */
  isEmptyObject: boolean
}

/** Keyed by path. The key `''` is the body itself. */
export type ScannedFields = ReadonlyMap<string, ScannedField>

export interface BodyPaths {
  /** Dotted paths of the additional model ids. A path also matches through an array: `tools.model` is `tools[].model`. */
  models: readonly string[]
  shorthandModels?: readonly string[]
  /** Dotted paths of the values to record. */
  fields: readonly string[]
}

const createSchema = (): BodySchema => ({ modelRole: null, fieldName: null, members: [], elements: null })

export const IGNORED_SCHEMA = createSchema()

/** Returns the schema of a body that has a top-level `model` and the given paths. */
export function compileBodySchema({ models, shorthandModels = [], fields }: BodyPaths): BodySchema {
  const root = { ...createSchema(), fieldName: '' }
  const getSchemaAtPath = (path: string): BodySchema => path.split('.').reduce(getOrAddMember, root)
  getSchemaAtPath('model').modelRole = 'primary'
  for (const path of models) getSchemaAtPath(path).modelRole = 'additional'
  for (const path of shorthandModels) getSchemaAtPath(path).modelRole = 'shorthand'
  for (const path of fields) getSchemaAtPath(path).fieldName = path
  addElementSchemas(root)
  return root
}

function getOrAddMember(parent: BodySchema, key: string): BodySchema {
  const member = parent.members.find((candidate) => candidate.key === key) ?? { key, schema: createSchema() }
  if (!parent.members.includes(member)) parent.members.push(member)
  return member.schema
}

function addElementSchemas({ members }: BodySchema): void {
  for (const { schema } of members) {
    if (schema.members.length > 0) schema.elements = { ...schema, fieldName: null }
    addElementSchemas(schema)
  }
}
