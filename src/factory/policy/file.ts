import * as z from 'zod'
import { type Document, parseDocuments } from '../../io/document/document.ts'
import { createFieldFailure, validateDocument } from '../../io/document/validate.ts'
import { loadYamlLibrary } from '../../io/document/yaml.ts'
import { Failure } from '../../protocol/failure.ts'
import { parseCanonicalRepository, parseRepository } from '../../protocol/repo.ts'
import { omitDefaults } from './defaults.ts'
import { MAX_POLICIES, type RoutingPolicy, routingPolicySchema } from './schema.ts'

/** A policy and its source document. */
export interface ParsedPolicy {
  policy: RoutingPolicy
  document: Document
}

const wrapperSchema = z.strictObject({ policies: z.array(z.unknown()) })

/** A file holds one policy, a list of them, a list under `policies`, or several of these between `---` lines. */
export function parsePolicyFile(name: string, text: string): ParsedPolicy[] {
  const sections = parseDocuments(name, text)
  if (sections.length === 0)
    throw new Failure('usage', `${name} holds no policy`, '`hfroute policy apply --help` shows one')
  const documents = sections.flatMap(splitPolicyDocuments)
  if (documents.length > MAX_POLICIES)
    throw new Failure(
      'refused',
      `${name} holds over ${MAX_POLICIES} policies, the limit of a workspace`,
      'merge some policies',
    )

  const byId = new Map<string, ParsedPolicy>()
  for (const document of documents) {
    const policy = validateDocument(document, routingPolicySchema)
    policy.match.repo_ids = policy.match.repo_ids.map(
      (repo) => parseCanonicalRepository(repo) ?? parseRepository(repo) ?? repo,
    )
    const firstDocument = byId.get(policy.id)?.document
    if (firstDocument)
      throw createFieldFailure(
        document,
        ['id'],
        `is also the id at ${firstDocument.getSourceLocation(['id'])}`,
        'rename one',
      )
    byId.set(policy.id, { policy, document })
  }
  return [...byId.values()]
}

function splitPolicyDocuments(document: Document): Document[] {
  const { value } = document
  const toItemDocuments = (list: unknown[], parentPath: string[]): Document[] =>
    list.map((item, index) => ({
      value: item,
      getSourceLocation: (path) => document.getSourceLocation([...parentPath, index, ...path]),
    }))
  if (Array.isArray(value)) return toItemDocuments(value, [])
  if (Object.hasOwn(Object(value), 'policies'))
    return toItemDocuments(validateDocument(document, wrapperSchema).policies, ['policies'])
  return [document]
}

/** YAML that `parsePolicyFile` reads back as the same policy, even once control characters are escaped for a terminal. */
export function formatPolicy(policy: RoutingPolicy): string {
  const { Document, visit, isScalar } = loadYamlLibrary()
  const document = new Document(omitDefaults(policy), { aliasDuplicateObjects: false })
  visit(document, {
    Scalar(_, node) {
      if (typeof node.value === 'string' && /[^ -~]/.test(node.value)) node.type = 'QUOTE_DOUBLE'
    },
    Seq(_, node) {
      node.flow = node.items.every(isScalar)
    },
    Map(_, node) {
      node.flow = node.has('kind')
    },
  })
  return document.toString({ lineWidth: 0, doubleQuotedAsJSON: true, flowCollectionPadding: false })
}
