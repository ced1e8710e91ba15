import { join, resolve } from 'node:path'
import type { Env } from '../ports.ts'
import { type Account, createLegacyAccount, LEGACY_ACCOUNTS } from '../protocol/account.ts'
import { isValidBaseUrl } from '../protocol/accounts-file.ts'
import { LEGACY_PROVIDERS } from '../protocol/model.ts'
import { parseRepositoryOrSlug, toRepositorySlug } from '../protocol/repo.ts'
import { findSecret } from '../protocol/secrets.ts'
import { MIN_TOKEN_LENGTH } from '../protocol/tokens.ts'
import {
  createEnvReader,
  createSettingError,
  type EnvReader,
  expandHomeDirectory,
  HEADER_SAFE_PATTERN,
} from './env-reader.ts'

export interface GatewaySettings {
  controlToken: string
  operatorToken: string | null
  readToken: string | null
  /** The actor of the operator token in audit entries. */
  operatorId: string
  accountsPath: string | null
  /** Without an accounts file it includes those whose variables are unset, so that views list them. */
  legacyAccounts: readonly Account[]
  /** Reads the variable that an account's `api_key_env` names. */
  getVariable(name: string): string | undefined
  homeDirectory: string
  /** A secret: anybody who knows it can post to the channel. */
  alertWebhookUrl: string | null
  host: string
  port: number
  /** Slugs. Match against them with `createGovernedRepoMatcher`. */
  governedRepos: readonly string[]
  /** Slugs. */
  bodyCaptureRepos: readonly string[]
  stateDir: string
  ledgerPath: string
  bodyDir: string
  /** Path of the price override file. */
  pricesPath: string | null
  databaseUrl: string | null
  maxKeyTtlSeconds: number
  bodyRetentionSeconds: number
  maxRequestBytes: number
  maxControlRequestBytes: number
  maxTrackedAttempts: number
  /** Limit on the total size of all buffered request bodies. */
  maxBufferedBytes: number
  uploadTimeoutSeconds: number
  /** Maximum wait for the upstream's headers or its next body chunk. 0 disables the timeout. */
  upstreamTimeoutSeconds: number
  /** How long shutdown waits for in-flight requests. */
  drainSeconds: number
  /** `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY`, in upper and lower case, for upstream connections. */
  proxyEnv: Env
}

const MIB = 1024 * 1024
const DAY_SECONDS = 86_400
const YEAR_SECONDS = 365 * DAY_SECONDS
const PROXY_VARIABLE_PATTERN = /^(?:https?|no)_proxy$/i

/** Throws a `Failure` that names the invalid variable but never its value. */
export function readGatewaySettings(env: Env, homeDirectory: string): GatewaySettings {
  const variables = createEnvReader(env)
  const { readString, readInteger } = variables
  const readPath = (name: string) => {
    const value = readString(name)
    return value && resolve(expandHomeDirectory(value, homeDirectory))
  }
  const stateDir = readPath('STATE_DIR') ?? join(homeDirectory, '.hydraflow', 'gateway')
  const maxRequestBytes = readInteger('MAX_REQUEST_BYTES', 32 * MIB, 1, 1024 * MIB)
  const accountsPath = readPath('ACCOUNTS_FILE')
  const settings: GatewaySettings = {
    ...readTokens(variables),
    operatorId: readOperatorId(variables),
    accountsPath,
    legacyAccounts: readLegacyAccounts(variables, accountsPath !== null),
    getVariable: (name) => env[name],
    homeDirectory,
    alertWebhookUrl: readWebhookUrl(variables),
    host: readString('HOST')?.replace(/^\[(.*)\]$/, '$1') ?? '127.0.0.1',
    port: readInteger('PORT', 8080, 0, 65_535),
    governedRepos: readRepositorySlugs(variables, 'GOVERNED_REPOS'),
    bodyCaptureRepos: readRepositorySlugs(variables, 'BODY_CAPTURE_REPOS'),
    stateDir,
    ledgerPath: readPath('LEDGER_PATH') ?? join(stateDir, 'requests.jsonl'),
    bodyDir: readPath('BODY_DIR') ?? join(stateDir, 'bodies'),
    pricesPath: readPath('PRICES_PATH'),
    databaseUrl: readDatabaseUrl(variables),
    maxKeyTtlSeconds: readInteger('MAX_KEY_TTL_SECONDS', DAY_SECONDS, 1, YEAR_SECONDS),
    bodyRetentionSeconds: readInteger('BODY_RETENTION_SECONDS', 7 * DAY_SECONDS, 1, 100 * YEAR_SECONDS),
    maxRequestBytes,
    maxControlRequestBytes: readInteger('MAX_CONTROL_REQUEST_BYTES', 16_384, 1, 16 * MIB),
    maxTrackedAttempts: readInteger('MAX_TRACKED_ATTEMPTS', 250_000, 1, 10_000_000),
    maxBufferedBytes: readInteger(
      'MAX_BUFFERED_BYTES',
      Math.max(256 * MIB, maxRequestBytes),
      maxRequestBytes,
      65_536 * MIB,
    ),
    uploadTimeoutSeconds: readInteger('UPLOAD_TIMEOUT_SECONDS', 300, 1, DAY_SECONDS),
    upstreamTimeoutSeconds: readInteger('UPSTREAM_TIMEOUT_SECONDS', 0, 0, DAY_SECONDS),
    drainSeconds: readInteger('DRAIN_SECONDS', 60, 0, DAY_SECONDS),
    proxyEnv: Object.fromEntries(Object.entries(env).filter(([name]) => PROXY_VARIABLE_PATTERN.test(name))),
  }
  // An account's `api_key_env` may resemble a legacy variable.
  variables.rejectMisspelledNames(accountsPath ? /API_KEY/ : null)
  return settings
}

const toSettingSlug = (repo: string): string =>
  toRepositorySlug(parseRepositoryOrSlug(repo) ?? repo).replace(/\.git$/, '')

/**
 * Normalizes both `governedRepos` and `repo`, so that no spelling bypasses governance, however the settings were
 * constructed.
 */
export function createGovernedRepoMatcher({
  governedRepos,
}: Pick<GatewaySettings, 'governedRepos'>): (repo: string) => boolean {
  const slugs = new Set(governedRepos.map(toSettingSlug))
  return (repo) => slugs.size > 0 && slugs.has(toSettingSlug(repo))
}

function readTokens({ readString }: EnvReader): Pick<GatewaySettings, 'controlToken' | 'operatorToken' | 'readToken'> {
  const namesByToken = new Map<string, string>()

  function readToken(name: string, hint: string): string | null {
    const token = readString(name)
    if (token === null) return null
    if (token.length < MIN_TOKEN_LENGTH || !HEADER_SAFE_PATTERN.test(token))
      throw createSettingError(name, `must be ${MIN_TOKEN_LENGTH} or more ASCII characters, with no space`, hint)
    const firstName = namesByToken.getOrInsert(token, name)
    if (firstName === name) return token
    throw createSettingError(name, `is equal to GATEWAY_${firstName}`, 'give each token its own value')
  }

  const formatHint = (variable: string) =>
    `use the one that \`hfroute init\` prints; the factory needs it as ${variable}`
  const controlHint = formatHint('HYDRAFLOW_GATEWAY_CONTROL_TOKEN')
  const controlToken = readToken('CONTROL_TOKEN', controlHint)
  if (!controlToken) throw createSettingError('CONTROL_TOKEN', 'is not set', controlHint)
  return {
    controlToken,
    operatorToken: readToken('OPERATOR_TOKEN', formatHint('HYDRAFLOW_OPERATOR_TOKEN')),
    readToken: readToken('READ_TOKEN', 'generate one with `openssl rand -hex 32`'),
  }
}

function readOperatorId({ readString }: EnvReader): string {
  const id = readString('OPERATOR_ID') ?? 'operator'
  if (/^\P{C}{1,128}$/u.test(id) && id !== 'control' && !findSecret(id)) return id
  const problem = 'must be a name of up to 128 printable characters, other than control'
  throw createSettingError('OPERATOR_ID', problem, 'it appears in the audit log, so it cannot be a token')
}

function readLegacyAccounts({ readString }: EnvReader, hasAccountsFile: boolean): Account[] {
  const configuredAccounts: Account[] = []
  const allAccounts = LEGACY_PROVIDERS.map((provider) => {
    const { variable } = LEGACY_ACCOUNTS[provider]
    const [urlName, keyName] = [`${variable}_BASE_URL`, `${variable}_API_KEY`]
    const [url, apiKey] = [readString(urlName), readString(keyName)]
    if (!url && !apiKey) return createLegacyAccount(provider)
    if (!url) throw createSettingError(urlName, `is not set, but GATEWAY_${keyName} is`, 'set both or neither')
    if (!apiKey) throw createSettingError(keyName, `is not set, but GATEWAY_${urlName} is`, 'set both or neither')
    if (!HEADER_SAFE_PATTERN.test(apiKey))
      throw createSettingError(keyName, 'must be ASCII, with no space', 'copy the key again')
    if (!isValidBaseUrl(url)) {
      const problem = 'must be an http or https URL with no user, query or fragment'
      throw createSettingError(urlName, problem, `for example ${createLegacyAccount(provider).base_url}`)
    }
    const account = { ...createLegacyAccount(provider), base_url: url }
    configuredAccounts.push(account)
    return account
  })
  if (hasAccountsFile) return configuredAccounts
  if (configuredAccounts.length > 0) return allAccounts
  const hint = 'set GATEWAY_ACCOUNTS_FILE, or set the key together with GATEWAY_ANTHROPIC_BASE_URL'
  throw createSettingError('ANTHROPIC_API_KEY', 'is not set, and neither is any other provider', hint)
}

function readWebhookUrl({ readString }: EnvReader): string | null {
  const url = readString('ALERT_WEBHOOK_URL')
  if (url === null || (/^https?:\/\//i.test(url) && URL.canParse(url))) return url
  throw createSettingError('ALERT_WEBHOOK_URL', 'must be an http or https URL', 'copy the URL of the webhook again')
}

/** Rejects an entry that cannot match any repository, which would silently exempt the intended repository. */
function readRepositorySlugs({ readList }: EnvReader, name: string): string[] {
  return readList(name).map((entry, index) => {
    if (parseRepositoryOrSlug(entry)) return toSettingSlug(entry)
    const hint = 'separate names with commas, as in acme/api,acme/web'
    throw createSettingError(name, `entry ${index + 1} is neither owner/repo, a git URL nor a slug`, hint)
  })
}

export function readDatabaseUrl({ readString }: EnvReader): string | null {
  const url = readString('DATABASE_URL')
  if (url === null || /^postgres(?:ql)?:\/\//.test(url)) return url
  throw createSettingError(
    'DATABASE_URL',
    'must be a PostgreSQL URL',
    'for example postgres://user:password@host/database',
  )
}
