import { dirname, resolve } from 'node:path'
import { readTextFile } from '../../io/document/read.ts'
import type { Disk } from '../../ports.ts'
import type { Account } from '../../protocol/account.ts'
import { Failure } from '../../protocol/failure.ts'
import { expandHomeDirectory, HEADER_SAFE_PATTERN, QUOTED_PATTERN } from '../env-reader.ts'
import type { GatewaySettings } from '../settings.ts'

export type KeySettings = Pick<GatewaySettings, 'accountsPath' | 'homeDirectory' | 'getVariable'>

const MAX_KEY_LENGTH = 8192

/**
 * Returns the key of `account`, or a `Failure` that names the account and the field. The `Failure` omits the value of
 * `api_key_file`, which may be a key that was pasted by mistake.
 */
export async function readProviderKey(disk: Disk, account: Account, settings: KeySettings): Promise<string | Failure> {
  const { id, api_key_env: variable, api_key_file: file } = account
  const source = variable ?? 'its api_key_file'
  const createFailure = (problem: string, hint: string) =>
    new Failure('usage', `account ${id}: ${source} ${problem}`, hint)

  let text = variable === null ? null : settings.getVariable(variable)
  if (file !== null) {
    const path = resolve(dirname(settings.accountsPath ?? '/'), expandHomeDirectory(file, settings.homeDirectory))
    try {
      text = await readTextFile(disk, path)
    } catch (error) {
      if (!(error instanceof Failure)) throw error
      return createFailure(error.message.replace(`${path} `, ''), error.hint)
    }
    if (text === null) return createFailure('does not exist', "a relative path starts at the accounts file's directory")
  }
  // `trim` also removes a byte order mark.
  const key = text?.trim()
  if (!key && file === null) return createFailure('is not set', 'export it, and restart the gateway')
  if (!key) return createFailure('is empty', 'write the key to it, and send SIGHUP')
  if (HEADER_SAFE_PATTERN.test(key) && !QUOTED_PATTERN.test(key) && key.length <= MAX_KEY_LENGTH) return key
  return createFailure('must hold only the key: ASCII, with no space or quotes', 'copy the key again')
}
