import { formatIsoTime } from '../../io/time.ts'
import type { Ports } from '../../ports.ts'
import type { Account } from '../../protocol/account.ts'
import { type ApiName, DEFAULT_API } from '../../protocol/api.ts'
import { computeSha256Hex, toCanonicalJson } from '../../protocol/canonical.ts'
import type {
  KeyPolicyViolation,
  KeyRequest,
  MintV1Request,
  MintV1Response,
  MintV2Response,
  MintV3Request,
} from '../../protocol/mint.ts'
import { parseCanonicalRepository, toRepositorySlug } from '../../protocol/repo.ts'
import { generateKeyToken, generateUlid } from '../../protocol/tokens.ts'
import { type CandidateRoute, chooseRoute, type RouteChoice, type RouteHoldReason } from '../accounts/selection.ts'
import type { AccountService } from '../accounts/service.ts'
import type { BudgetService } from '../budgets/service.ts'
import { createGovernedRepoMatcher, type GatewaySettings } from '../settings.ts'
import type { Storage } from '../storage/storage.ts'
import { buildMintDecision, buildRouteBinding, buildTokenlessResponse, deriveMintDecisionId } from './decision.ts'
import type { Attempt, Lease, MintResult } from './store.ts'
import { getKeyPolicyViolation, getRejectionReason, listCandidateRoutes } from './validation.ts'

export type MintV1Rejection = 'governed' | 'full' | RouteHoldReason | KeyPolicyViolation

export interface MinterDependencies {
  ports: Pick<Ports, 'clock' | 'entropy'>
  settings: GatewaySettings
  storage: Pick<Storage, 'leases' | 'operatorState'>
  accounts: AccountService
  budgets: Pick<BudgetService, 'findExhaustedAccounts'>
}

type LeaseRoute = Pick<Lease, 'lane' | 'binding' | 'repo' | 'api' | 'accountIds' | 'fallbackOn' | 'additionalModels'>

const TABLE_FULL_RESULT: MintResult = { outcome: 'held', reason: 'mint-capacity-exhausted', lane: null }

/** Mints keys into `storage`. A token is returned exactly once, and only after its lease is durable. */
export function createMinter({ ports: { clock, entropy }, settings, storage, accounts, budgets }: MinterDependencies) {
  const isGoverned = createGovernedRepoMatcher(settings)

  function createKey(request: KeyRequest, route: LeaseRoute, nowMs: number) {
    const keyId = generateUlid(nowMs, entropy)
    const token = generateKeyToken(keyId, entropy)
    const lease: Lease = {
      keyId,
      tokenHash: computeSha256Hex(token),
      principal: toPrincipal(request),
      // Normalized, so that a repository's spend aggregates under one slug.
      repoSlug: toRepositorySlug(request.repo_slug),
      repoClass: request.repo_class,
      captureBodies: request.capture_bodies,
      issuedAtMs: nowMs,
      expiresAtMs: nowMs + request.ttl_seconds * 1000,
      maxCostUsd: request.max_cost_usd,
      ...route,
    }
    return { lease, response: { key_id: keyId, token, expires_at: formatIsoTime(lease.expiresAtMs) } }
  }

  async function selectRoute<Model extends string | null>(
    request: KeyRequest & { repo?: string | null; fallback_on?: readonly unknown[] },
    routes: Array<CandidateRoute<Model>>,
  ): Promise<RouteChoice<Model>> {
    await storage.operatorState.refresh()
    const canFailOver = Boolean(request.fallback_on?.length)
    const choice = chooseRoute(routes, accounts, canFailOver)
    if ('reason' in choice) return choice
    const repo = parseCanonicalRepository(request.repo ?? '') ?? undefined
    const spender = { repo, repoSlug: toRepositorySlug(request.repo_slug), principal: toPrincipal(request) }
    const exhaustedIds = await Promise.all(
      routes.map(({ model, accounts }) => budgets.findExhaustedAccounts({ ...spender, model }, accounts)),
    )
    if (exhaustedIds.every(({ size }) => size === 0)) return choice
    const fundedRoutes = routes.map(({ model, accounts }, index) => ({
      model,
      accounts: accounts.filter(({ id }) => !exhaustedIds[index]?.has(id)),
    }))
    const fundedChoice = chooseRoute(fundedRoutes, accounts, canFailOver)
    return 'reason' in fundedChoice ? { reason: 'budget-exhausted', account: choice.accounts[0] } : fundedChoice
  }

  async function mintUnboundKey(request: MintV1Request): Promise<MintV1Response | MintV1Rejection> {
    if (isGoverned(request.repo_slug)) return 'governed'
    const repo = parseCanonicalRepository(request.repo ?? '')
    const eligible = accounts.registry.getEligibleAccounts({
      repo,
      api: request.api,
      provider: request.provider_binding,
      model: request.model,
    })
    const choice = await selectRoute(request, [{ model: null, accounts: [...eligible.values()] }])
    if ('reason' in choice) return choice.reason
    const violation = getKeyPolicyViolation(request, settings)
    if (violation) return violation
    const [account] = choice.accounts
    const api = request.api ?? getDefaultApi(account)
    const route: LeaseRoute = {
      lane: account.provider,
      binding: null,
      repo: repo ?? undefined,
      api,
      accountIds: [account.id],
    }
    const { lease, response } = createKey(request, route, clock.nowMs())
    return (await storage.leases.addUnboundLease(lease)) === 'full' ? 'full' : { ...response, account_id: account.id }
  }

  /** Returns the decision for `request` and, if it is `selected`, the route of its lease. */
  async function evaluateRequest(request: MintV3Request, signature: string): Promise<[MintResult, LeaseRoute?]> {
    const rejection = getRejectionReason(request)
    if (rejection) return [{ outcome: 'rejected', reason: rejection, lane: null }]
    const choice = await selectRoute(request, listCandidateRoutes(request, accounts.registry))
    if ('reason' in choice) {
      const { reason, account } = choice
      return [{ outcome: 'held', reason, lane: account?.provider ?? null, accountId: account?.id }]
    }
    const {
      model,
      accounts: [{ id: accountId, provider: lane }],
    } = choice
    const violation = getKeyPolicyViolation(request, settings)
    if (violation) return [{ outcome: 'rejected', reason: `key-policy-refused: ${violation}`, lane, accountId }]
    const fallbackModel = model === request.effective_model.trim() ? undefined : model
    const result: MintResult = { outcome: 'selected', reason: 'matched-policy', lane, accountId, fallbackModel }
    const fallbackOn = request.fallback_on?.length ? [...new Set(request.fallback_on)] : undefined
    const route: LeaseRoute = {
      lane,
      binding: buildRouteBinding(request, model, deriveMintDecisionId(signature, result)),
      repo: parseCanonicalRepository(request.repo) ?? undefined,
      api: request.api,
      accountIds: fallbackOn ? (choice.accounts.map(({ id }) => id) as [string]) : [accountId],
      fallbackOn,
      additionalModels: request.additional_models?.map((additionalModel) => additionalModel.trim()),
    }
    return [result, route]
  }

  /** Handles v2 and v3: a v2 request is a v3 request with none of the optional fields. */
  async function mintBoundKey(request: MintV3Request): Promise<MintV2Response | 'conflict'> {
    const signature = computeSha256Hex(toCanonicalJson(request))
    const [verdict, route] = await evaluateRequest(request, signature)
    const nowMs = clock.nowMs()
    const key = route && createKey(request, route, nowMs)
    const attempt: Attempt = {
      // JSON-encode `mint_attempt_id` before hashing: UTF-8 encoding maps every lone surrogate to U+FFFD, so distinct
      // ids would collide.
      idHash: truncateHash(computeSha256Hex(JSON.stringify(request.mint_attempt_id))),
      signature: truncateHash(signature),
      verdict,
      keyId: key?.lease.keyId ?? null,
      recordedAtMs: nowMs,
      expiresAtMs: nowMs + settings.maxKeyTtlSeconds * 1000,
    }

    const claim = await storage.leases.claimAttempt(attempt, key?.lease ?? null)

    if (claim.kind === 'full')
      return buildTokenlessResponse(request, signature, { ...attempt, verdict: TABLE_FULL_RESULT, keyId: null })
    if (claim.kind === 'known') {
      return claim.attempt.signature === attempt.signature
        ? buildTokenlessResponse(request, signature, claim.attempt)
        : 'conflict'
    }
    if (!key?.lease.binding) return buildTokenlessResponse(request, signature, attempt)
    const { key_id, token, expires_at } = key.response
    const decision = buildMintDecision(request, attempt, key.lease.binding.mintDecisionId)
    return { key_id, token, expires_at, credential_state: 'issued', decision }
  }

  return { mintUnboundKey, mintBoundKey }
}

function toPrincipal(request: KeyRequest): Lease['principal'] {
  const { principal_kind: kind, principal_id: id, spawn_id, session_id, issue_number, pr_number } = request
  return { kind, id, spawn_id, session_id, issue_number, pr_number }
}

/** The API of an unbound key whose mint names none. Of OpenAI's two, Chat Completions has more clients. */
const getDefaultApi = ({ apis }: Account): ApiName =>
  apis.includes('openai-chat') ? 'openai-chat' : (apis[0] ?? DEFAULT_API)

/**
 * Truncates `hexHash` to 144 bits. A day of attempts is held in memory, and 144 bits are enough to avoid collisions.
 */
const truncateHash = (hexHash: string): string => Buffer.from(hexHash, 'hex').toString('base64url', 0, 18)
