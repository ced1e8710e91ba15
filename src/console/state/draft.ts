import {
  MAX_PRIORITY,
  type PolicyAction,
  type PolicyMatch,
  type RoutingPolicy,
  routingPolicySchema,
} from '../../factory/policy/schema.ts'
import { HOST_WORKSPACE } from '../../factory/workspace/host-workspace.ts'
import { getRequirementKey, type Requirement } from '../../protocol/model.ts'
import { areEqual, createListMerger, createObjectMerger } from './merge.ts'

/** A policy as form state: flat, with text exactly as it was typed. */
export type Draft = Omit<RoutingPolicy, 'match' | 'action' | 'priority'> &
  PolicyMatch &
  PolicyAction & { priority: string }

export type Mapping = Draft['requirement_map'][number]
export type DraftProblems = Partial<Record<keyof Draft, string>>
type DraftValidationResult = { policy: RoutingPolicy | null; problems: DraftProblems }

export const toDraft = ({ match, action, priority, ...fields }: RoutingPolicy): Draft => ({
  ...fields,
  priority: String(priority),
  ...match,
  ...action,
})

export const createEmptyDraft = (): Draft => ({ ...toDraft(routingPolicySchema.parse({ id: 'new' })), id: '' })

export const trimAndDropEmpty = (texts: string[]): string[] =>
  texts.map((text) => text.trim()).filter((text) => text !== '')

/** An empty optional list is omitted, so that it does not enter the policy's hash. */
function normalizeOptionalList(texts: string[] = []): string[] | undefined {
  const values = trimAndDropEmpty(texts)
  return values.length > 0 ? values : undefined
}

const trimRequirement = ({ kind, value }: Requirement): Requirement => ({ kind, value: value.trim() })

/**
 * Normalizes the fields in which `draft` differs from `base`. The others stay as stored: a list with one blank entry
 * matches nothing, whereas an empty list matches everything.
 */
export function normalizeDraft({ draft, base }: { draft: Draft; base: Draft }): Draft {
  const normalized: Partial<Draft> = {
    id: draft.id.trim(),
    priority: draft.priority.trim(),
    guardrail: draft.guardrail || undefined,
    repo_ids: trimAndDropEmpty(draft.repo_ids),
    principal_ids: trimAndDropEmpty(draft.principal_ids),
    model_requirements: draft.model_requirements.map(trimRequirement).filter(({ value }) => value !== ''),
    account_pool: trimAndDropEmpty(draft.account_pool),
    allowed_patterns: trimAndDropEmpty(draft.allowed_patterns),
    additional_models: normalizeOptionalList(draft.additional_models),
    requirement_map: draft.requirement_map.map(({ requirement, effective_model, fallback_models }) => ({
      requirement: trimRequirement(requirement),
      effective_model: effective_model.trim(),
      fallback_models: normalizeOptionalList(fallback_models),
    })),
  }
  const isChanged = (field: string) => !areEqual(Reflect.get(draft, field), Reflect.get(base, field))
  return { ...draft, ...Object.fromEntries(Object.entries(normalized).filter(([field]) => isChanged(field))) }
}

/** Converts `intent.draft` to a policy of `workspace`, or returns its problems by field. */
export function validateDraft(intent: { draft: Draft; base: Draft }, workspace: string): DraftValidationResult {
  const { id, enabled, priority, system_safety, guardrail, ...fields } = normalizeDraft(intent)
  const { repo_ids, repo_classes, roles, principal_ids, model_requirements, request_faces, ...action } = fields
  // A repository's workspace accepts no other scope than that repository.
  const scope = workspace === HOST_WORKSPACE ? { repo_ids, repo_classes } : { repo_ids: [workspace] }
  const { data, error } = routingPolicySchema.safeParse({
    ...{ id, enabled, system_safety, guardrail, action },
    priority: /^\d*$/.test(priority) ? Number(priority) : Number.NaN,
    match: { ...scope, roles, request_faces, principal_ids, model_requirements },
  })
  if (data) return { policy: data, problems: {} }
  const problems: DraftProblems = {}
  for (const { path, message } of error.issues) {
    const field = (path[1] ?? path[0]) as keyof Draft
    problems[field] ??= describeProblem(field, path, message)
  }
  return { policy: null, problems }
}

function describeProblem(field: keyof Draft, path: PropertyKey[], message: string): string {
  if (field === 'priority') return `Must be an integer from 0 to ${MAX_PRIORITY}.`
  if (field === 'id') return `The id ${message}.`
  if (path.includes('effective_model')) return `Each model to serve ${message}.`
  return path.at(-1) === 'value' ? `Each requested model ${message}.` : message
}

const WILDCARD_LIST = { isEmptyWildcard: true }

/** Merges three versions of a draft by field, and each list by entry. */
export const mergeDraftVersions = createObjectMerger<Draft>({
  repo_ids: createListMerger(WILDCARD_LIST),
  repo_classes: createListMerger(WILDCARD_LIST),
  roles: createListMerger(WILDCARD_LIST),
  principal_ids: createListMerger(WILDCARD_LIST),
  request_faces: createListMerger(WILDCARD_LIST),
  allowed_patterns: createListMerger(WILDCARD_LIST),
  model_requirements: createListMerger({ getKey: getRequirementKey, isEmptyWildcard: true }),
  account_pool: createListMerger({ isOrdered: true, isEmptyWildcard: true }),
  fallback_on: createListMerger(),
  additional_models: createListMerger(),
  requirement_map: createListMerger<Mapping>({
    getKey: ({ requirement }) => getRequirementKey(requirement),
    mergeEntry: createObjectMerger<Mapping>({ fallback_models: createListMerger({ isOrdered: true }) }),
  }),
})
