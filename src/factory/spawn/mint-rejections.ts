import { describeGatewayError, type GatewayError } from '../gateway-client.ts'
import type { SpawnRejection } from './rejection.ts'

const MINT_REJECTION_MESSAGES = new Map<string, [cause: string, hint: string]>([
  [
    'governed-repo-requires-v2',
    [
      'the gateway governs this repository, but the canary does not cover this spawn',
      'arm it with `hfroute canary arm <owner/repo>`, or take it out of GATEWAY_GOVERNED_REPOS and restart the gateway',
    ],
  ],
  [
    'account-not-configured',
    [
      "the gateway has no credential for this model's account",
      "give the gateway that account's key, or remove the account from the accounts file or gateway_accounts; see `hfroute doctor`",
    ],
  ],
  [
    'no-available-account',
    ['every account for this spawn is draining or disabled', 'enable one with `hfroute account enable ID`'],
  ],
  [
    'budget-exhausted',
    ['a budget that applies to this spawn is exhausted', '`hfroute budget list` shows which, and when it resets'],
  ],
  [
    'timeout-exceeds-key-life',
    [
      "the timeout plus a 60 s margin exceeds the gateway's maximum key TTL",
      'shorten the timeout, or raise GATEWAY_MAX_KEY_TTL_SECONDS',
    ],
  ],
  [
    'key-policy-refused',
    [
      'the gateway does not allow body capture for this repository, or the requested key TTL',
      "add the repository's slug to GATEWAY_BODY_CAPTURE_REPOS, or turn gateway_capture_bodies off",
    ],
  ],
  [
    'mint-capacity-exhausted',
    ["the gateway's table of attempts is full", 'try again later, or raise GATEWAY_MAX_TRACKED_ATTEMPTS'],
  ],
  ['withheld-replay', ['the gateway had already answered this attempt, and gives a token only once', 'run it again']],
  [
    'storage-unavailable',
    ['the gateway cannot write its state', "free space on the gateway's disk, then run it again"],
  ],
])

const TEMPORARY_REASONS = ['account-not-configured', 'no-available-account', 'budget-exhausted']

export function createMintRejection(reason: string, outcome: SpawnRejection['outcome']): SpawnRejection {
  const [cause, hint] = MINT_REJECTION_MESSAGES.get(reason) ?? [
    'the gateway did not issue a key',
    "run `hfroute doctor`, and see the gateway's log",
  ]
  return { stage: 'mint', reason, outcome, cause, hint }
}

export function createGatewayRejection(error: GatewayError, baseUrl: string): SpawnRejection {
  const reason = error.source_state === 'unreachable' ? 'gateway-unreachable' : error.code
  const isClientError = error.source_state === 'invalid' && [409, 413, 422].includes(error.status)
  const outcome = isClientError && !TEMPORARY_REASONS.includes(reason) ? 'rejected' : 'held'
  if (MINT_REJECTION_MESSAGES.has(reason)) return createMintRejection(reason, outcome)
  return { stage: 'mint', reason, outcome, ...describeGatewayError(error, baseUrl) }
}
