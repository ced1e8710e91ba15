import { Failure } from '../../protocol/failure.ts'
import { CAPABILITIES } from '../../protocol/model.ts'
import { MAX_KEY_COST_USD } from '../../protocol/money.ts'
import { findSecret } from '../../protocol/secrets.ts'
import { truncateCodePoints } from '../../protocol/text.ts'
import { getHarness, getHarnessName, HARNESS_NAMES } from '../harnesses/registry.ts'
import { SPAWN_PROVIDERS } from '../settings/schema.ts'
import type { SpawnIntent } from './legacy-route.ts'
import type { LeaseRequest, RunOptions } from './types.ts'

export const DEFAULT_PRINCIPAL = 'agent'
export const DIRECTOR_PRINCIPAL = 'fable-director'

const MAX_PRINCIPAL_LENGTH = 256
// The maximum delay of `setTimeout`: 2^31 - 1 ms.
export const MAX_TIMEOUT_SECONDS = 2_147_483

function assertOption(condition: boolean, cause: string, hint: string): void {
  if (!condition) throw new Failure('usage', cause, hint)
}

const isValidArgument = (argument: unknown): boolean => typeof argument === 'string' && !argument.includes('\0')
const isAbsentOrListed = (names: readonly string[], name: string | undefined) =>
  name === undefined || names.includes(name)

/** Validates `request` and extracts the routing inputs. Invalid input throws a usage `Failure`, not `SpawnRefused`. */
export function parseSpawnRequest(request: LeaseRequest & RunOptions): SpawnIntent {
  const {
    argv,
    face: invocationMode = 'agentic',
    provider,
    capability,
    creditFailover,
    timeoutSeconds,
    gatewayUrl,
    harness,
    api,
    maxCostUsd,
  } = request
  const principal = request.role?.trim() ?? (invocationMode === 'director' ? DIRECTOR_PRINCIPAL : DEFAULT_PRINCIPAL)

  assertOption(
    Array.isArray(argv) && !!argv[0] && argv.every(isValidArgument),
    'argv must be a non-empty array of strings without NUL characters',
    'pass the program, followed by its arguments',
  )
  assertOption(
    principal !== '' && truncateCodePoints(principal, MAX_PRINCIPAL_LENGTH) === principal && !findSecret(principal),
    `role must be 1 to ${MAX_PRINCIPAL_LENGTH} characters long, and not look like a credential`,
    'give a name such as implementer',
  )
  assertOption(
    isAbsentOrListed(['agentic', 'one-shot', 'director'], invocationMode),
    'face has an unsupported value',
    'use agentic, one-shot or director',
  )
  assertOption(
    isAbsentOrListed(SPAWN_PROVIDERS, provider),
    'provider has an unsupported value',
    `use one of ${SPAWN_PROVIDERS.join(', ')}`,
  )
  assertOption(
    isAbsentOrListed(CAPABILITIES, capability),
    'capability has an unsupported value',
    `use one of ${CAPABILITIES.join(', ')}`,
  )
  assertOption(
    timeoutSeconds === undefined || (timeoutSeconds > 0 && timeoutSeconds <= MAX_TIMEOUT_SECONDS),
    `timeoutSeconds must be greater than 0 and at most ${MAX_TIMEOUT_SECONDS}`,
    'omit it to run without a timeout',
  )
  assertOption(
    isAbsentOrListed(HARNESS_NAMES, harness),
    'harness has an unsupported value',
    `use one of ${HARNESS_NAMES.join(', ')}`,
  )
  const { apis } = getHarness(request)
  assertOption(
    isAbsentOrListed(apis, api),
    `api is not one that the harness ${getHarnessName(request)} supports`,
    `omit it, or use ${apis.join(' or ')}`,
  )
  assertOption(
    maxCostUsd === undefined || (Number.isFinite(maxCostUsd) && maxCostUsd > 0 && maxCostUsd <= MAX_KEY_COST_USD),
    `maxCostUsd must be a number greater than 0 and at most ${MAX_KEY_COST_USD}`,
    'omit it to run without a cost limit',
  )
  for (const issueOrPrNumber of [request.issue, request.pr])
    assertOption(
      issueOrPrNumber === undefined || (Number.isSafeInteger(issueOrPrNumber) && issueOrPrNumber >= 1),
      'issue and pr must be positive integers',
      'correct or omit the value',
    )
  assertOption(
    gatewayUrl === undefined || (/^https?:\/\//.test(gatewayUrl) && URL.canParse(gatewayUrl)),
    'gatewayUrl is not an HTTP URL',
    'give one such as http://gateway:8080',
  )
  const { input, signal } = request
  assertOption(
    !signal || typeof signal.addEventListener === 'function',
    'signal must be an AbortSignal',
    "give a controller's `signal`, not the controller",
  )
  assertOption(
    !input || (request.stdio !== 'inherit' && (typeof input === 'string' || input instanceof Uint8Array)),
    'input must be a string or a Uint8Array, and requires stdio to be pipe',
    "read a stream or file first, and leave out stdio: 'inherit'",
  )
  return { argv, invocationMode, principal, provider, capability, creditFailover, harness, api, maxCostUsd }
}
