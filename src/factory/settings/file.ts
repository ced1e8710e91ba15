import { join, resolve } from 'node:path'
import { parseAccountsFile } from '../../io/accounts-file.ts'
import { parseJsonObject } from '../../io/document/document.ts'
import { readTextFile } from '../../io/document/read.ts'
import { validateDocument } from '../../io/document/validate.ts'
import type { Disk } from '../../ports.ts'
import type { Account } from '../../protocol/account.ts'
import { Failure } from '../../protocol/failure.ts'
import { type Settings, settingsSchema } from './schema.ts'

export const getSettingsPath = (dataRoot: string): string => join(dataRoot, 'hfroute.json')

export const getAccountsPath = (dataRoot: string, { gateway_accounts_file: file }: Settings): string | null =>
  file ? resolve(dataRoot, file) : null

// Parsing YAML takes far longer than reading it, and a server reads the settings for every request.
let lastAccountsFile: { text: string; accounts: readonly Account[] } | undefined

/**
 * Reads hfroute.json and the accounts file that it names. Throws a `Failure` if either is missing or invalid; never
 * falls back to defaults or to an earlier version.
 */
export async function readSettings(disk: Disk, dataRoot: string): Promise<Settings> {
  const settings = await readSettingsWithoutAccounts(disk, dataRoot)
  const path = getAccountsPath(dataRoot, settings)
  if (path === null) return settings
  const text = await readTextFile(disk, path)
  if (text === null)
    throw new Failure('usage', `${path} does not exist`, 'restore it, or correct gateway_accounts_file in hfroute.json')
  if (lastAccountsFile?.text !== text) lastAccountsFile = { text, accounts: parseAccountsFile(path, text) }
  return { ...settings, accounts: lastAccountsFile.accounts }
}

/** Leaves `accounts` empty, so that a command which only calls the gateway works while the accounts file is invalid. */
export async function readSettingsWithoutAccounts(disk: Disk, dataRoot: string): Promise<Settings> {
  const path = getSettingsPath(dataRoot)
  return parseSettings(path, (await readTextFile(disk, path)) ?? throwSettingsNotFound(path))
}

export const parseSettings = (path: string, text: string): Settings =>
  validateDocument(parseJsonObject(path, text), settingsSchema)

export function throwSettingsNotFound(path: string): never {
  throw new Failure('usage', `${path} does not exist`, 'run `hfroute init <owner/repo>`, or give --data-root')
}
