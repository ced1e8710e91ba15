import type { IncomingMessage } from 'node:http'
import type * as z from 'zod'
import { createJsonResponse } from '../../io/http-server.ts'
import { mintV1RequestSchema, mintV2RequestSchema, mintV3RequestSchema } from '../../protocol/mint.ts'
import { createMinter, type MintV1Rejection } from '../keys/minter.ts'
import type { GatewayContext } from './context.ts'
import type { RouteRequest, Routes } from './control-plane.ts'
import { ControlApiError, readRequestBody } from './response.ts'

// Narrower than `findSecret`: every spawn needs a mint, so only unambiguous credentials are rejected.
const CREDENTIAL_PATTERN = /(?:hfgw_|hfgwctl_|hfop_|sk-ant-)[\w.-]{40}/

/** Routes that mint keys. */
export function createKeyRoutes(context: GatewayContext): Routes {
  const { settings, ports, storage, metrics } = context
  const { log } = ports
  const minter = createMinter(context)

  async function readMintRequest<Schema extends z.ZodType<object>>(incoming: IncomingMessage, schema: Schema) {
    const mintRequest = await readRequestBody(incoming, schema, settings)
    // Every field but `account_pool` is copied to the log, the ledger or the views.
    const credentialEntry = Object.entries(mintRequest).find(
      ([field, value]) => field !== 'account_pool' && typeof value !== 'number' && CREDENTIAL_PATTERN.test(value),
    )
    if (credentialEntry)
      throw new ControlApiError('credential-shaped-value', `${credentialEntry[0]} must not contain a credential`)
    if (!storage.ledger.isWritable()) throw new ControlApiError('storage-unavailable', 'the ledger cannot be written')
    return mintRequest
  }

  async function handleUnboundMint({ incoming }: RouteRequest) {
    const mintRequest = await readMintRequest(incoming, mintV1RequestSchema)
    const result = await minter.mintUnboundKey(mintRequest)
    metrics.countMint('v1', typeof result === 'string' ? 'rejected' : 'selected')
    if (typeof result === 'string') throw toMintV1Error(result)
    log.info(
      { key_id: result.key_id, repo_slug: mintRequest.repo_slug, principal_id: mintRequest.principal_id },
      'minted an unbound key',
    )
    return createJsonResponse(result, 201)
  }

  async function handleBoundMint(version: 'v2' | 'v3', { incoming }: RouteRequest) {
    const mintRequest = await readMintRequest(incoming, version === 'v2' ? mintV2RequestSchema : mintV3RequestSchema)
    const result = await minter.mintBoundKey(mintRequest)
    if (result === 'conflict') {
      metrics.countMint(version, 'conflict')
      throw new ControlApiError(
        'mint-attempt-conflict',
        'mint_attempt_id was reused for a different identity or intent',
      )
    }
    const { key_id, credential_state, decision } = result
    const { mint_attempt_id, route_decision_id, repo_slug, account_id, outcome, reason } = decision
    metrics.countMint(version, credential_state === 'withheld-replay' ? 'replayed' : outcome)
    log.info(
      { key_id, mint_attempt_id, route_decision_id, repo_slug, account_id, reason, credential_state },
      'decided a mint',
    )
    return createJsonResponse(result)
  }

  return {
    'POST /control/v1/keys': { access: 'mint', handle: handleUnboundMint },
    'POST /control/v2/keys': { access: 'mint', handle: (request) => handleBoundMint('v2', request) },
    'POST /control/v3/keys': { access: 'mint', handle: (request) => handleBoundMint('v3', request) },
  }
}

function toMintV1Error(rejection: MintV1Rejection): ControlApiError {
  switch (rejection) {
    case 'governed':
      return new ControlApiError(
        'governed-repo-requires-v2',
        'the repository is in GATEWAY_GOVERNED_REPOS: mint a bound key',
      )
    case 'account-not-configured':
      return new ControlApiError(rejection, 'the gateway has no credential for that provider_binding')
    case 'no-available-account':
      return new ControlApiError(rejection, 'every account for that provider_binding is draining or disabled')
    case 'budget-exhausted':
      return new ControlApiError(rejection, 'every account for that provider_binding is under an exhausted budget')
    case 'full':
      return new ControlApiError('mint-capacity-exhausted', 'too many active unbound keys; revoke unused keys')
    default:
      return new ControlApiError('key-policy-refused', rejection)
  }
}
