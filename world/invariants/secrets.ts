import { isGatewayHost } from '../actors/gateway.ts'
import {
  ACCOUNT_KEY_PATTERN,
  CONTROL_TOKEN,
  DATABASE_PASSWORD,
  OPERATOR_TOKEN,
  PROMPT,
  PROVIDER_KEYS,
  READ_TOKEN,
} from '../actors/secrets.ts'
import type { InvariantContext } from './invariant.ts'
import type { IssuedKeys } from './keys.ts'
import { isDataPlane, isMint } from './wire.ts'

const SECRET_DESCRIPTIONS = new Map([
  [CONTROL_TOKEN, 'the control token'],
  [OPERATOR_TOKEN, 'the operator token'],
  [READ_TOKEN, 'the read token'],
  [PROVIDER_KEYS.anthropic, 'a provider key'],
  [PROVIDER_KEYS['zai-harness'], 'a provider key'],
  [DATABASE_PASSWORD, 'the database password'],
  [PROMPT, 'a prompt'],
])
const SECRET_PATTERN = new RegExp(
  [...SECRET_DESCRIPTIONS.keys(), ACCOUNT_KEY_PATTERN.source, String.raw`hfgw_\w{26}\.[\w-]{43}`].join('|'),
  'g',
)

/** Returns undefined for a string that has the format of a gateway key. */
const describeSecret = (secret: string) =>
  secret.match(ACCOUNT_KEY_PATTERN) ? 'a provider key' : SECRET_DESCRIPTIONS.get(secret)

const decodeChunks = (chunks: Buffer[]) => Buffer.concat(chunks).toString('latin1')

export function watchSecrets({ context, reportViolation }: InvariantContext, keys: IssuedKeys) {
  // A key can be written before its mint response is observed, so record every string that matches the key format.
  const candidateKeyLocations = new Map<string, string>()
  const checkKeys = () => {
    for (const { token } of candidateKeyLocations.size > 0 ? keys.byId.values() : []) {
      if (candidateKeyLocations.has(token))
        reportViolation('no-secret-leaks', `a gateway key is in ${candidateKeyLocations.get(token)}`)
    }
  }
  const scanForSecrets = (text: string, location: string, isAllowed: (secret: string) => boolean) => {
    for (const secret of text.match(SECRET_PATTERN) ?? []) {
      if (isAllowed(secret)) continue
      if (describeSecret(secret)) reportViolation('no-secret-leaks', `${describeSecret(secret)} is in ${location}`)
      else candidateKeyLocations.set(secret, location)
    }
    checkKeys()
  }

  context.on('written', (text, location) =>
    scanForSecrets(text, location, (secret) => secret === PROMPT && location.includes('/bodies/')),
  )
  context.on('response', (exchange) => {
    if (!isGatewayHost(exchange.to) && exchange.to !== 'factory') return
    // A provider may echo the prompt. A relayed response is not a leak.
    const isRelayed = isDataPlane(exchange) && exchange.status === 200
    const isAllowed = (secret: string) => (describeSecret(secret) ? secret === PROMPT && isRelayed : isMint(exchange))
    scanForSecrets(
      decodeChunks(exchange.response),
      `the response to ${exchange.method} ${exchange.url.slice(0, 40)}`,
      isAllowed,
    )
  })
  context.on('request', ({ from, headers }) => {
    const isProviderKey = (secret: string) => describeSecret(secret) === 'a provider key'
    if (isGatewayHost(from))
      scanForSecrets(JSON.stringify(headers), 'the headers of an upstream request', isProviderKey)
  })
  return checkKeys
}
