import { existsSync } from 'node:fs'
import { isAbsolute, resolve } from 'node:path'
import { type AddedAccount, addAccount } from '../../factory/settings/add-account.ts'
import { nodePorts } from '../../node/ports.ts'
import { type Account, createLegacyAccount, PROVIDER_DEFAULTS, servesModel } from '../../protocol/account.ts'
import type { AccountInput } from '../../protocol/accounts-file.ts'
import { Failure } from '../../protocol/failure.ts'
import { findNearestName } from '../../protocol/suggest.ts'
import { normalizeName } from '../../protocol/text.ts'
import { resolveDataRoot } from '../options.ts'
import { printJson, printToStderr, printToStdout } from '../output.ts'

interface AddFlags {
  dataRoot?: string
  json?: boolean
  provider?: string
  apiKeyEnv?: string
  apiKeyFile?: string
  baseUrl?: string
  api?: AccountInput['apis']
  model?: string[]
  repo?: string[]
  auth?: AccountInput['auth']
  flatRate?: boolean
}

export async function runAddCommand(id: string, flags: AddFlags): Promise<void> {
  const addedAccount = await addAccount(nodePorts(), resolveDataRoot(flags), toAccountInput(normalizeName(id), flags))
  const { path, account, outcome, legacyProviders, isFirstAccountsFile } = addedAccount
  printToStderr(listWarnings(addedAccount).map((warning) => `warning: ${warning}`))
  if (flags.json) return printJson({ accounts_path: path, outcome, account, gateway_accounts: legacyProviders })
  const summaries = {
    created: `Created ${path} with ${account.id}.`,
    added: `Added ${account.id} to ${path}.`,
    present: `${path} already lists ${account.id}.`,
  }
  printToStdout(summaries[outcome])
  if (outcome === 'present' && !isFirstAccountsFile) return
  const keySource = account.api_key_env ? `${account.api_key_env} in its environment` : 'the key file'
  printToStdout(
    describeTraffic(addedAccount),
    isFirstAccountsFile
      ? `Start \`hfroute serve\` with ${keySource}. A separate gateway needs GATEWAY_ACCOUNTS_FILE=${path}.`
      : `The gateway needs ${keySource}. ${account.api_key_env ? 'Restart it, or send it SIGHUP if it already has that variable.' : 'Send it SIGHUP to load the account.'}`,
  )
}

/** Lists the values that are valid but probably typos. The key file is not named, because it may be a pasted key. */
function listWarnings({
  account: { api_key_file: keyFile, apis, base_url },
  unmatchedRepoIds,
}: AddedAccount): string[] {
  const warnings = unmatchedRepoIds.map((glob) => `--repo ${glob} matches no repository in hfroute.json`)
  if (keyFile && isAbsolute(keyFile) && !existsSync(keyFile)) warnings.push('--api-key-file names no existing file')
  if (!apis.includes('anthropic-messages') && new URL(base_url).pathname === '/')
    warnings.push("--base-url has no path; for OpenAI's APIs it usually ends in /v1")
  return warnings
}

/** Checks the flags that depend on each other, so that the errors name flags and not fields of the file. */
function toAccountInput(id: string, flags: AddFlags): AccountInput {
  if (flags.apiKeyEnv === undefined && flags.apiKeyFile === undefined)
    throw new Failure('usage', 'the account needs a key', 'add --api-key-env NAME or --api-key-file PATH')
  const provider = normalizeName(flags.provider ?? id)
  const knownProviders = Object.keys(PROVIDER_DEFAULTS)
  if (!knownProviders.includes(provider) && !(flags.baseUrl && flags.api && flags.model)) {
    const suggestion =
      knownProviders.find((name) => provider.includes(name)) ?? findNearestName(provider, knownProviders)
    throw new Failure(
      'usage',
      `the provider ${provider} has no defaults`,
      `give --provider ${suggestion ?? knownProviders.join(' | ')}, or all of --base-url, --api and --model`,
    )
  }
  const fields = {
    api_key_env: flags.apiKeyEnv,
    api_key_file: flags.apiKeyFile && (flags.apiKeyFile.startsWith('~') ? flags.apiKeyFile : resolve(flags.apiKeyFile)),
    base_url: flags.baseUrl,
    apis: flags.api,
    auth: flags.auth,
    models: flags.model,
    repo_ids: flags.repo,
    billing: flags.flatRate ? 'flat_rate' : undefined,
  }
  return { id, provider, ...Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)) }
}

/** Describes which spawns the new account serves, given that accounts are tried in file order and before the legacy ones. */
function describeTraffic({ account, earlierAccounts, legacyProviders, isFirstAccountsFile }: AddedAccount): string[] {
  const overlapsAccount = (other: Account) =>
    other.apis.some((api) => account.apis.includes(api)) &&
    (account.models.some((glob) => servesModel(other, glob)) || other.models.some((glob) => servesModel(account, glob)))
  const formatIds = (accounts: Account[]) => accounts.map(({ id }) => id).join(' and ')
  const repoScope = account.repo_ids.length > 0 ? ` in ${account.repo_ids.join(', ')}` : ''
  const traffic = `${account.models.join(', ')}${repoScope}`
  const precedingAccounts = earlierAccounts.filter(overlapsAccount)
  const displacedAccounts = legacyProviders.map(createLegacyAccount).filter(overlapsAccount)
  const lines = [
    precedingAccounts.length > 0
      ? `It serves ${traffic} after ${formatIds(precedingAccounts)}, unless a policy's account_pool puts it first.`
      : displacedAccounts.length > 0
        ? `Gateway spawns for ${traffic} move to it from ${formatIds(displacedAccounts)}.`
        : `It serves gateway spawns for ${traffic}.`,
  ]
  if (isFirstAccountsFile && legacyProviders.length > 0)
    lines.push(`gateway_accounts in hfroute.json keeps ${formatIds(legacyProviders.map(createLegacyAccount))} in use.`)
  if (isFirstAccountsFile) lines.push('With the fleet ratchet on, Codex and opencode now go through the gateway too.')
  return lines
}
