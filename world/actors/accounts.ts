import assert from 'node:assert/strict'
import type { Account, AccountState } from '../../src/protocol/account.ts'
import { type AccountInput, accountsFileSchema } from '../../src/protocol/accounts-file.ts'
import type { MintV2Response, MintV3Input } from '../../src/protocol/mint.ts'
import type { AccountView, ReloadError } from '../../src/protocol/views.ts'
import type { MockProvider } from '../providers/mock-provider.ts'
import type { Key, SimGateway } from './gateway.ts'
import { buildMintRequest } from './requests.ts'
import { getAccountKey, OPERATOR_TOKEN } from './secrets.ts'

export const ACCOUNTS_PATH = '/config/accounts.json'

/** The provider defaults to `anthropic`. The URL and the key file are the world's own. */
export type SimAccountInput = Pick<AccountInput, 'id'> & Partial<AccountInput>

export const getKeyPath = (accountId: string): string => `/config/keys/${accountId}`

/** The gateways' accounts file and key files, with a mock provider host for each account. */
export class SimAccounts {
  /** Every accounts file that `configure` has written, oldest first. */
  readonly versions: Account[][] = []
  /** The index in `versions` of the oldest file that a running gateway may still be using. */
  oldestActiveVersion = 0
  /** The text of the latest file, for the factory's copy. */
  fileText = ''
  readonly #gateway: SimGateway
  readonly #upstream: MockProvider
  readonly #keyGenerations = new Map<string, number>()
  readonly #inputsByGroup = new Map<string, readonly SimAccountInput[]>()
  #mintCount = 0

  constructor(gateway: SimGateway, upstream: MockProvider) {
    this.#gateway = gateway
    this.#upstream = upstream
  }

  /**
   * Writes the accounts file and key files of every replica. The first call takes effect at the next start, and a later
   * one at the next start or `reload`. The legacy accounts remain unless their variables are cleared.
   * @param group Only the accounts of earlier calls with the same `group` are replaced.
   */
  configure(groupInputs: readonly SimAccountInput[], group = ''): void {
    const inputs = [...this.#inputsByGroup.set(group, groupInputs).values()].flat()
    const accounts = inputs.map(({ provider = 'anthropic', ...input }) => {
      const origin = this.#upstream.addAccountHost(input.id, provider)
      const isOpenAi = (input.apis?.[0] ?? provider).startsWith('openai')
      return { provider, base_url: origin + (isOpenAi ? '/v1' : ''), api_key_file: getKeyPath(input.id), ...input }
    })
    this.versions.push(accountsFileSchema.parse({ accounts }).accounts)
    this.fileText = JSON.stringify({ accounts }, null, 2)
    for (const replica of this.#gateway.replicas) {
      replica.env = { ...replica.env, GATEWAY_ACCOUNTS_FILE: ACCOUNTS_PATH }
      replica.host.files.write(ACCOUNTS_PATH, this.fileText)
    }
    for (const { id } of inputs) this.#writeKey(id, this.#keyGenerations.get(id) ?? 1)
  }

  /** Writes a new key to the key file of `accountId`, and returns it. It takes effect at the next start or `reload`. */
  rotateKey(accountId: string): string {
    return this.#writeKey(accountId, (this.#keyGenerations.get(accountId) ?? 0) + 1)
  }

  /** Sends SIGHUP to every running replica, and returns the errors that they report. */
  async reload(): Promise<ReloadError[]> {
    const version = this.versions.length - 1
    const errors = (await Promise.all(this.#gateway.replicas.map((replica) => replica.reload()))).flat()
    if (errors.length === 0) this.oldestActiveVersion = Math.max(this.oldestActiveVersion, version)
    return errors
  }

  /** Sets the state with the operator token, and asserts status 200. */
  async setState(accountId: string, state: AccountState, replica = this.#gateway): Promise<void> {
    const path = `/control/v3/accounts/${accountId}/state`
    const { status, text } = await replica.send(OPERATOR_TOKEN, { method: 'PUT', path, body: { state } })
    assert.equal(status, 200, text)
  }

  async getView(accountId: string, replica = this.#gateway): Promise<AccountView> {
    const { json } = await replica.control('GET', '/control/v2/accounts')
    return json.accounts.find((view: AccountView) => view.account_id === accountId)
  }

  /** Sends a v3 mint request with a new attempt id, and asserts status 200. */
  async mint(overrides: Partial<MintV3Input> = {}, replica = this.#gateway): Promise<MintV2Response> {
    const request = { ...buildMintRequest(`v3-attempt-${++this.#mintCount}`), ...overrides }
    const { status, text, json } = await replica.control('POST', '/control/v3/keys', request)
    assert.equal(status, 200, text)
    return json
  }

  async mintKey(overrides: Partial<MintV3Input> = {}, replica = this.#gateway): Promise<Key> {
    const response = await this.mint(overrides, replica)
    assert(response.credential_state === 'issued', `no key was issued: ${response.decision.reason}`)
    return response
  }

  #writeKey(accountId: string, generation: number): string {
    this.#keyGenerations.set(accountId, generation)
    const key = getAccountKey(accountId, generation)
    for (const { host } of this.#gateway.replicas) host.files.write(getKeyPath(accountId), `${key}\n`)
    return key
  }
}
