import type { Disk } from '../ports.ts'
import type { Account } from '../protocol/account.ts'
import { accountsFileSchema } from '../protocol/accounts-file.ts'
import { parseSingleDocument, readTypedFile } from './document/read.ts'
import { validateDocument } from './document/validate.ts'

const FORMAT_HINT = 'it should look like accounts: [{id: main, provider: anthropic, api_key_env: ANTHROPIC_MAIN_KEY}]'

/** Returns the accounts in file order. Throws a `Failure` with the file `name`, the line and the field. */
export const parseAccountsFile = (name: string, text: string): Account[] =>
  validateDocument(parseSingleDocument(name, text, FORMAT_HINT), accountsFileSchema).accounts

export const readAccountsFile = async (disk: Disk, path: string): Promise<Account[]> =>
  (await readTypedFile(disk, path, accountsFileSchema, FORMAT_HINT)).accounts
