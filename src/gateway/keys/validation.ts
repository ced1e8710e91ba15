import { DEFAULT_API } from '../../protocol/api.ts'
import type { KeyPolicyViolation, KeyRequest, MintV3Request } from '../../protocol/mint.ts'
import { FAMILY_PROVIDER, satisfiesFamily } from '../../protocol/model.ts'
import { parseCanonicalRepository, toRepositorySlug } from '../../protocol/repo.ts'
import { normalizeName } from '../../protocol/text.ts'
import type { AccountRegistry, RegisteredAccount } from '../accounts/registry.ts'
import type { CandidateRoute } from '../accounts/selection.ts'

/** The gateway settings that a `MintResult` depends on. */
export interface MintSettings {
  maxKeyTtlSeconds: number
  bodyCaptureRepos: readonly string[]
}

/** Returns the accounts that may serve each of the request's models. `account_pool` only narrows and orders them. */
export function listCandidateRoutes(
  request: MintV3Request,
  registry: Pick<AccountRegistry, 'getEligibleAccounts'>,
): CandidateRoute[] {
  const { account_pool: pool, api = DEFAULT_API, effective_model, fallback_models = [] } = request
  const repo = parseCanonicalRepository(request.repo)
  const provider = request.requirement_kind === 'literal_family' ? FAMILY_PROVIDER : null
  return [effective_model, ...fallback_models].map((untrimmedModel) => {
    const model = untrimmedModel.trim()
    const eligible = registry.getEligibleAccounts({ repo, api, provider, model })
    return { model, accounts: pool ? applyPool(eligible, pool) : [...eligible.values()] }
  })
}

type EligibleAccounts = ReturnType<AccountRegistry['getEligibleAccounts']>

// Mints for one repository and model usually repeat their pool, and comparing it is cheaper than hashing each id.
const lastPoolResults = new WeakMap<EligibleAccounts, { pool: readonly string[]; accounts: RegisteredAccount[] }>()

function applyPool(eligible: EligibleAccounts, pool: readonly string[]): readonly RegisteredAccount[] {
  const last = lastPoolResults.get(eligible)
  if (last?.pool.length === pool.length && last.pool.every((id, index) => id === pool[index])) return last.accounts
  const accounts = [...new Set(pool)].flatMap((id) => eligible.get(id) ?? [])
  lastPoolResults.set(eligible, { pool, accounts })
  return accounts
}

/** Returns why `request` is not allowed on any account, or null. */
export function getRejectionReason(request: MintV3Request) {
  if (request.request_face === 'unknown') return 'unbindable-request-face'
  if (!parseCanonicalRepository(request.repo)) return 'repo-identity-not-canonical'
  if (toRepositorySlug(request.repo) !== normalizeName(request.repo_slug)) return 'repo-identity-mismatch'
  if (normalizeName(request.effective_model) === '') return 'effective-model-missing'
  // A policy may remap any other requirement kind. Validating those here would duplicate the policy engine.
  const isFamily = request.requirement_kind === 'literal_family'
  const models = [request.effective_model, ...(request.fallback_models ?? [])]
  if (isFamily && !models.every((model) => satisfiesFamily(request.requirement_value, model))) {
    return 'literal-family-unsatisfiable'
  }
  return null
}

export function getKeyPolicyViolation(request: KeyRequest, settings: MintSettings): KeyPolicyViolation | null {
  if (request.ttl_seconds > settings.maxKeyTtlSeconds) return 'requested TTL exceeds the configured maximum'
  // The proxy checks the lease's slug against the same list, so a key that is minted with capture is captured.
  if (request.capture_bodies && !settings.bodyCaptureRepos.includes(toRepositorySlug(request.repo_slug))) {
    return 'body capture is not authorized for the requested repository'
  }
  return null
}
