import { readAccountsFile } from '../../io/accounts-file.ts'
import type { Ports } from '../../ports.ts'
import { type Account, type AccountCriteria, isLegacyAccountId, listEligibleAccounts } from '../../protocol/account.ts'
import { Failure } from '../../protocol/failure.ts'
import type { GatewaySettings } from '../settings.ts'
import { type KeySettings, readProviderKey } from './provider-keys.ts'
import type { UpstreamTarget } from './types.ts'
import { toUpstreamTarget } from './upstreams.ts'

const MAX_CACHED_CRITERIA = 2000

export interface RegisteredAccount extends Account {
  /** Null if the account has no key. */
  target: UpstreamTarget | null
}

export type AccountRegistry = Awaited<ReturnType<typeof openAccountRegistry>>

/**
 * Loads the accounts of `accountsPath`, followed by the legacy accounts. Throws if the file is invalid or no account
 * has a key.
 * @param onKeyChange Called after a reload has replaced the key of `accountId`.
 */
export async function openAccountRegistry(
  { disk }: Pick<Ports, 'disk'>,
  settings: KeySettings & Pick<GatewaySettings, 'legacyAccounts'>,
  onKeyChange: (accountId: string) => void,
) {
  const { accountsPath, legacyAccounts } = settings
  let entries = new Map<string, { account: RegisteredAccount; key: string | null }>()
  let accounts: readonly RegisteredAccount[] = []
  const eligibleAccountsCache = new Map<string, ReadonlyMap<string, RegisteredAccount>>()

  const readDefinitions = async (): Promise<Account[]> => [
    ...(accountsPath === null ? [] : await readAccountsFile(disk, accountsPath)),
    ...legacyAccounts,
  ]

  /** Replaces all accounts in one step. Returns a `Failure` for each key that could not be read. */
  async function applyDefinitions(definitions: readonly Account[]): Promise<Failure[]> {
    const newEntries: typeof entries = new Map()
    const failures: Failure[] = []
    for (const definition of definitions) {
      const result = await readProviderKey(disk, definition, settings)
      if (result instanceof Failure && !isLegacyAccountId(definition.id)) failures.push(result)
      const key = result instanceof Failure ? getRetainedKey(definition) : result
      const account = { ...definition, target: key === null ? null : toUpstreamTarget(definition, key) }
      newEntries.set(definition.id, { account, key })
    }
    if (newEntries.values().every(({ key }) => key === null)) {
      const { message = `${accountsPath} lists none`, hint = 'add one with `hfroute account add`' } = failures[0] ?? {}
      throw new Failure('usage', `no account has a key; ${message}`, hint)
    }
    for (const [id, { key }] of entries) if (newEntries.get(id)?.key !== key) onKeyChange(id)
    entries = newEntries
    accounts = Array.from(entries.values(), ({ account }) => account)
    eligibleAccountsCache.clear()
    return failures
  }

  /** A key file that is unreadable, perhaps in the middle of a rotation, keeps the key that it last held. */
  function getRetainedKey({ id, api_key_file }: Account): string | null {
    const previous = entries.get(id)
    return api_key_file !== null && previous?.account.api_key_file === api_key_file ? previous.key : null
  }

  return {
    /** The keys that could not be read at startup. */
    startupFailures: await applyDefinitions(await readDefinitions()),
    getAccount: (accountId: string): RegisteredAccount | undefined => entries.get(accountId)?.account,
    listAccounts: (): readonly RegisteredAccount[] => accounts,
    listConfiguredProviders: (): string[] => [
      ...new Set(accounts.filter(({ target }) => target).map(({ provider }) => provider)),
    ],

    /** Returns the accounts that satisfy `criteria` by id, in rank order, including those without a key. */
    getEligibleAccounts(criteria: AccountCriteria): ReadonlyMap<string, RegisteredAccount> {
      const { repo, api, provider, model } = criteria
      if (eligibleAccountsCache.size >= MAX_CACHED_CRITERIA) eligibleAccountsCache.clear()
      // Only `model` can contain a space.
      return eligibleAccountsCache.getOrInsertComputed(
        `${repo ?? ''} ${api ?? ''} ${provider ?? ''} ${model == null ? '' : `=${model}`}`,
        () => new Map(listEligibleAccounts(accounts, criteria).map((account) => [account.id, account])),
      )
    },

    /** Reads the accounts file and the key files again. An invalid accounts file does not block a key rotation. */
    async reloadAccounts(): Promise<Failure[]> {
      try {
        return await applyDefinitions(await readDefinitions())
      } catch (error) {
        if (!(error instanceof Failure)) throw error
        return [error, ...(await applyDefinitions(accounts))]
      }
    },
  }
}
