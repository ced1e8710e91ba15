import { resolve } from 'node:path'
import { isDeepStrictEqual } from 'node:util'
import { parseAccountsFile } from '../../io/accounts-file.ts'
import { appendListItem, setJsonProperty } from '../../io/document/edit.ts'
import { validateDocument } from '../../io/document/validate.ts'
import { loadYamlLibrary } from '../../io/document/yaml.ts'
import { catchNotFound, withFile } from '../../io/files.ts'
import { readLines } from '../../io/lines.ts'
import type { Disk, Ports } from '../../ports.ts'
import type { Account } from '../../protocol/account.ts'
import { type AccountInput, accountsFileSchema } from '../../protocol/accounts-file.ts'
import { Failure } from '../../protocol/failure.ts'
import { matchesGlob } from '../../protocol/glob.ts'
import type { LegacyProvider } from '../../protocol/model.ts'
import { getWorkspacePaths } from '../workspace/paths.ts'
import { editFile, editSettings } from './edit.ts'
import { getAccountsPath, getSettingsPath, parseSettings, readSettingsWithoutAccounts } from './file.ts'
import type { Settings } from './schema.ts'

const DEFAULT_ACCOUNTS_FILE = 'accounts.yaml'
const GATEWAY_TRANSPORT_MARKER = '"transport":"gateway"'

export interface AddedAccount {
  path: string
  account: Account
  outcome: 'created' | 'added' | 'present'
  /** The accounts that precede `account` in the file. */
  earlierAccounts: Account[]
  /** The value of `gateway_accounts` afterwards. */
  legacyProviders: LegacyProvider[]
  /** True if this call set `gateway_accounts_file`. */
  isFirstAccountsFile: boolean
  /** The entries of `account.repo_ids` that match no listed repository. */
  unmatchedRepoIds: string[]
}

/**
 * Appends `input` to the accounts file, and creates the file and the setting `gateway_accounts_file` if needed. The
 * setting is written last, so a crash leaves routing unchanged, and repeating the call completes it.
 */
export async function addAccount(
  ports: Pick<Ports, 'disk' | 'locks' | 'clock'>,
  dataRoot: string,
  input: AccountInput,
): Promise<AddedAccount> {
  const settings = await readSettingsWithoutAccounts(ports.disk, dataRoot)
  const document = { value: { accounts: [input] }, getSourceLocation: () => 'the new account is invalid' }
  const account = validateDocument(document, accountsFileSchema).accounts[0] as Account
  const path = getAccountsPath(dataRoot, settings) ?? resolve(dataRoot, DEFAULT_ACCOUNTS_FILE)

  const result = await editFile<Pick<AddedAccount, 'outcome' | 'earlierAccounts'>>(ports, path, (text) => {
    if (!text?.trim()) {
      const initialText = loadYamlLibrary().stringify({ accounts: [input] }, { lineWidth: 0 })
      return { text: initialText, result: { outcome: 'created', earlierAccounts: [] } }
    }
    const accounts = parseAccountsFile(path, text)
    const index = accounts.findIndex(({ id }) => id === account.id)
    if (isDeepStrictEqual(accounts[index], account))
      return { text, result: { outcome: 'present', earlierAccounts: accounts.slice(0, index) } }
    if (index >= 0)
      throw new Failure(
        'usage',
        `${path} already has another account ${account.id}`,
        'choose another id, or edit the file',
      )
    const newText = appendListItem(text, 'accounts', input)
    if (!isDeepStrictEqual(parseAccountsFile(path, newText), [...accounts, account]))
      throw new Failure(
        'refused',
        `the layout of ${path} does not allow appending to it`,
        'add the account in an editor',
      )
    return { text: newText, result: { outcome: 'added', earlierAccounts: accounts } }
  })

  const isFirstAccountsFile = settings.gateway_accounts_file === ''
  const keepsLegacyAccounts = isFirstAccountsFile && (await mayHaveGatewaySpawns(ports.disk, dataRoot, settings))
  const settingsPath = getSettingsPath(dataRoot)
  const legacyProviders = await editSettings(ports, settingsPath, (currentText) => {
    let text = currentText ?? ''
    const { gateway_accounts: providers, gateway_accounts_file: file } = parseSettings(settingsPath, text)
    if (keepsLegacyAccounts) text = setJsonProperty(text, [], 'gateway_accounts', providers)
    if (!file) text = setJsonProperty(text, [], 'gateway_accounts_file', DEFAULT_ACCOUNTS_FILE)
    return { text, result: parseSettings(settingsPath, text).gateway_accounts }
  })
  const repos = Object.keys(settings.repos)
  const unmatchedRepoIds = account.repo_ids.filter((glob) => !repos.some((repo) => matchesGlob(glob, repo)))
  return { ...result, path, account, legacyProviders, isFirstAccountsFile, unmatchedRepoIds }
}

/** False only if the shadow logs show that no spawn has gone through the gateway. */
async function mayHaveGatewaySpawns(disk: Disk, dataRoot: string, settings: Settings): Promise<boolean> {
  if (!settings.gateway_route_shadow_enabled) return true
  for (const repo of Object.keys(settings.repos)) {
    const search = withFile(disk, getWorkspacePaths(dataRoot, repo).shadow, 'read', async (file) => {
      for await (const lines of readLines(file, 0, (await file.stat()).sizeBytes))
        if (lines.some(({ bytes }) => bytes.includes(GATEWAY_TRANSPORT_MARKER))) return true
      return false
    })
    if (await catchNotFound(search)) return true
  }
  return false
}
