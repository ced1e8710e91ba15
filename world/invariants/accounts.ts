import { matchesGlob } from '../../src/protocol/glob.ts'
import { isGatewayHost } from '../actors/gateway.ts'
import { type Exchange, parseJsonFields } from '../network/exchange.ts'
import type { InvariantContext } from './invariant.ts'
import type { IssuedKey } from './keys.ts'

/** An unanswered write can still commit until its database statement has timed out. */
const MAX_WRITE_DURATION_MS = 10_000

/** The operator's configuration at the moment when the gateway could first have checked a request. */
export interface AccountSnapshot {
  fileVersion: number
  /** For each disabled account, the write that disabled it. */
  disablingWrites: ReadonlyMap<string, Exchange>
}

const getStateWriteAccountId = ({ to, method, url }: Exchange): string | undefined =>
  isGatewayHost(to) && method === 'PUT' ? /^\/control\/v3\/accounts\/([^/]+)\/state$/.exec(url)?.[1] : undefined

const matchesAnyGlob = (patterns: readonly string[], text: string | null): boolean =>
  text !== null && patterns.some((pattern) => matchesGlob(pattern, text))

/** A model of what the operator has allowed, built from the accounts files and the state writes on the network. */
export function watchAccounts({ context, world: { accounts } }: InvariantContext) {
  let disablingWrites = new Map<string, Exchange>()
  const pendingDisables = new Map<Exchange, string>()
  const enablingWrites: Array<{ accountId: string; exchange: Exchange; atMs: number }> = []

  context.on('request-end', (exchange) => {
    const accountId = getStateWriteAccountId(exchange)
    if (!accountId) return
    const atMs = context.scheduler.elapsedMs
    if (parseJsonFields(exchange.request).state === 'disabled') {
      const mayBeOverwritten = enablingWrites.some(
        (write) =>
          write.accountId === accountId &&
          (write.exchange.status ?? 500) >= 500 &&
          atMs - write.atMs < MAX_WRITE_DURATION_MS,
      )
      if (!mayBeOverwritten) pendingDisables.set(exchange, accountId)
      return
    }
    enablingWrites.push({ accountId, exchange, atMs })
    for (const [write, id] of pendingDisables) if (id === accountId) pendingDisables.delete(write)
    disablingWrites = new Map([...disablingWrites].filter(([id]) => id !== accountId))
  })
  context.on('response', (exchange) => {
    const accountId = pendingDisables.get(exchange)
    if (accountId && exchange.status === 200 && !disablingWrites.has(accountId))
      disablingWrites = new Map(disablingWrites).set(accountId, exchange)
  })

  return {
    takeSnapshot: (): AccountSnapshot => ({ fileVersion: accounts.oldestActiveVersion, disablingWrites }),

    /** True if `accountId` has been disabled without interruption since `snapshot`. */
    isDisabledSince: (snapshot: AccountSnapshot, accountId: string): boolean =>
      disablingWrites.has(accountId) && snapshot.disablingWrites.get(accountId) === disablingWrites.get(accountId),

    /** True if `key` may reach `accountId` with `model`, under any accounts file since `snapshot`. */
    isAccountAllowed(snapshot: AccountSnapshot, key: IssuedKey, accountId: string, model: string | null): boolean {
      if (key.accountIds && !key.accountIds.includes(accountId)) return false
      if (accountId.startsWith('legacy-')) return true
      // A scenario that writes the accounts file itself has no `versions`.
      const definitions = accounts.versions.slice(snapshot.fileVersion).flat()
      return (
        accounts.versions.length === 0 ||
        definitions.some(
          ({ id, provider, repo_ids, models }) =>
            id === accountId &&
            (key.model !== null || provider === key.provider) &&
            (repo_ids.length === 0 || matchesAnyGlob(repo_ids, key.repo)) &&
            (model === null || matchesAnyGlob(models, model.trim())),
        )
      )
    },
  }
}
