import type { Clock } from '../../../ports.ts'
import { BackfillTotals } from '../../budgets/backfill.ts'
import { getScopeId, type Scope, ScopeSet } from '../../budgets/scope.ts'
import type { CostGetter } from '../../ledger/store.ts'
import { parseStoredRow } from '../../ledger/stored-row.ts'
import type { Database } from './database.ts'

const BACKFILL_BATCH_ROWS = 2000

const STATE_STATEMENT = { name: 'budget-state', text: 'select * from hfroute_budget_state where version <> $1' }
const UPDATE_STATEMENT = {
  name: 'update-scopes',
  text: 'select hfroute_update_scopes($1, $2, $3, $4, $5, $6) as result',
}
const OPEN_REQUESTS_STATEMENT = {
  name: 'backfill-reservations',
  text: 'select request_id, budget_version, line from hfroute_open_requests where budget_version < $1',
}
const ROWS_STATEMENT = {
  name: 'backfill-rows',
  text: `select request_id, started_at::text as started, coalesce(budget_version, 0) as version, line from hfroute_ledger
    where started_at >= $1::timestamptz and (started_at, request_id) > ($1::timestamptz, $2)
    order by started_at, request_id limit ${BACKFILL_BATCH_ROWS}`,
}

export interface RegisteredScope extends Scope {
  /** Rows and start records of this `budget_version` and later are charged to the scope when they are written. */
  sinceVersion: number
  isBackfilled: boolean
}

/** A snapshot of `hfroute_budget_state`. */
export interface ScopeState {
  version: number
  operatorRevision: number
  scopes: ScopeSet<RegisteredScope>
}

export interface ScopeRegistryOptions {
  writes: Database
  /** For the statements that may take long. */
  background: Database
  clock: Clock
  getCost: CostGetter
}

/** The fleet's counted scopes. Every change is a compare-and-set, so any number of replicas may attempt the same one. */
export class ScopeRegistry {
  /** The initial value is that of a new schema. If it is stale, the first statement that uses it reports that. */
  state: ScopeState = { version: 0, operatorRevision: 0, scopes: new ScopeSet([]) }
  onStateChange = () => {}
  readonly #options: ScopeRegistryOptions

  constructor(options: ScopeRegistryOptions) {
    this.#options = options
  }

  async refreshState(): Promise<void> {
    type Row = { version: number; operator_revision: string; scopes: string }
    const [row] = await this.#options.writes.query<Row>(STATE_STATEMENT, this.state.version)
    if (!row) return
    const scopes = new ScopeSet<RegisteredScope>(JSON.parse(row.scopes))
    this.state = { version: row.version, operatorRevision: Number(row.operator_revision), scopes }
    this.onStateChange()
  }

  /** Calls `attempt` until it resolves to a value. Null means that the database rejected the version of `state`. */
  async retryWhileStale<Result>(attempt: (state: ScopeState) => Promise<Result | null>): Promise<Result> {
    for (;;) {
      const result = await attempt(this.state)
      if (result !== null) return result
      await this.refreshState()
    }
  }

  /** Makes `scopes` the counted ones, unless those of an operator revision above `revision` are already stored. */
  async registerScopes(revision: number, scopes: readonly Scope[]): Promise<void> {
    await this.refreshState()
    await this.retryWhileStale(async ({ version, operatorRevision, scopes: { byId } }) => {
      const removedIds = [...new Set(byId.keys()).difference(new Set(scopes.map(({ id }) => id)))]
      if (revision <= operatorRevision || (removedIds.length === 0 && scopes.length === byId.size)) return true
      const registered = scopes.map(
        (scope) => byId.get(scope.id) ?? { ...scope, sinceVersion: version + 1, isBackfilled: false },
      )
      return this.#updateScopes(version, revision, JSON.stringify(registered), removedIds, '{}', '[]')
    })
  }

  /** Resolves when every scope of `state` is backfilled, by this replica or another. */
  async completeBackfills(signal?: AbortSignal): Promise<void> {
    for (;;) {
      const pendingScopes = [...this.state.scopes.byId.values()].filter(({ isBackfilled }) => !isBackfilled)
      if (pendingScopes.length === 0) return
      await this.#backfillScopes(pendingScopes, signal)
    }
  }

  async #backfillScopes(pendingScopes: RegisteredScope[], signal?: AbortSignal): Promise<void> {
    const { background, clock, getCost } = this.#options
    const groups = [...Map.groupBy(pendingScopes, (scope) => scope.sinceVersion)].map(([sinceVersion, scopes]) => ({
      sinceVersion,
      backfill: new BackfillTotals(scopes, clock.nowMs()),
    }))
    const isPending = ({ id, sinceVersion }: RegisteredScope, { scopes }: ScopeState) =>
      scopes.byId.get(id)?.sinceVersion === sinceVersion && !scopes.byId.get(id)?.isBackfilled

    type Row = { request_id: string; started: string; version: number; line: string }
    let cursor = [groups.map(({ backfill }) => backfill.since).sort()[0] || '-infinity', '']
    for (;;) {
      const batch = await background.query<Row>(ROWS_STATEMENT, ...cursor)
      for (const { version, line } of batch) {
        const row = parseStoredRow(line)
        for (const { sinceVersion, backfill } of groups)
          if (row && version < sinceVersion) backfill.addRow(row, getCost(row))
      }
      const lastRow = batch[BACKFILL_BATCH_ROWS - 1]
      if (!lastRow) break
      cursor = [lastRow.started, lastRow.request_id]
      signal?.throwIfAborted()
      await this.refreshState()
      if (!pendingScopes.some((scope) => isPending(scope, this.state))) return
    }

    const latestVersion = Math.max(...groups.map(({ sinceVersion }) => sinceVersion))
    type OpenRow = { request_id: string; budget_version: number; line: string }
    const openRequests = await background.query<OpenRow>(OPEN_REQUESTS_STATEMENT, latestVersion)
    await this.retryWhileStale(async (state) => {
      const completed = new ScopeSet(pendingScopes.filter((scope) => isPending(scope, state)))
      if (completed.byId.size === 0) return true
      const totals = groups
        .flatMap(({ backfill }) => [...backfill.totals])
        .filter(([id]) => completed.byId.has(getScopeId(id)))
      const attachments = openRequests.map(({ request_id, budget_version, line }) => ({
        request_id,
        budget_version,
        counter_ids: completed
          .matchRow(JSON.parse(line))
          .filter(({ scope }) => budget_version < scope.sinceVersion)
          .map(({ counterId }) => counterId),
      }))
      const scopes = [...state.scopes.byId.values()].map((scope) =>
        completed.byId.has(scope.id) ? { ...scope, isBackfilled: true } : scope,
      )
      const totalsJson = JSON.stringify(Object.fromEntries(totals.map(([id, cost]) => [id, String(cost)])))
      return this.#updateScopes(
        state.version,
        state.operatorRevision,
        JSON.stringify(scopes),
        [],
        totalsJson,
        JSON.stringify(attachments),
      )
    })
  }

  async #updateScopes(...values: unknown[]): Promise<true | null> {
    const [row] = await this.#options.background.query<{ result: true | null }>(UPDATE_STATEMENT, ...values)
    if (row?.result) await this.refreshState()
    return row?.result ?? null
  }
}
