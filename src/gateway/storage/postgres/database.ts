import { createRequire } from 'node:module'
import type pg from 'pg'
import { StoreUnavailable } from '../../../io/outage.ts'
import type { Ports } from '../../../ports.ts'
import { getErrorCode } from '../../../protocol/failure.ts'
import { createTransactionFactory } from './transaction.ts'

export interface Statement {
  /** Identifies the statement in the log, and in `pg_stat_activity`. */
  name?: string
  text: string
}

export interface Database {
  /**
   * Runs `statement` as its own transaction, so that a crashed or stalled replica holds no lock. The statement must not
   * depend on session state, which a pooler does not preserve.
   */
  query<Row extends pg.QueryResultRow>(statement: Statement, ...values: unknown[]): Promise<Row[]>
  /** Like `query`, but passes each row to `onRow`. If that throws or `signal` is aborted, the statement is cancelled. */
  streamRows<Row>(
    statement: Statement,
    values: unknown[],
    onRow: (row: Row) => void,
    signal?: AbortSignal,
  ): Promise<void>
  close(): Promise<void>
}

export interface PoolOptions {
  maxConnections: number
  timeoutMs: number
}

// The server's `statement_timeout` fires first, so that a slow statement is cancelled instead of left running.
const CLIENT_GRACE_MS = 250
const CONNECT_TIMEOUT_MS = 2000

/** Connects on first use, and reconnects after any failure. */
export function connectDatabase(
  url: string,
  { maxConnections, timeoutMs }: PoolOptions,
  { log, network }: Pick<Ports, 'log' | 'network'>,
): Database {
  // Loaded on demand, because a gateway with the file store does not need the driver.
  const require = createRequire(import.meta.url)
  const { Pool }: typeof pg = require('pg')
  const createTransaction = createTransactionFactory(require)
  const pool = new Pool({
    connectionString: url,
    stream: () => network.createSocket(),
    fallback_application_name: 'hfroute-gateway',
    max: maxConnections,
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    query_timeout: timeoutMs + CLIENT_GRACE_MS,
    idleTimeoutMillis: 60_000,
    // A connection to an unreachable host must not prevent a stopped gateway from exiting.
    allowExitOnIdle: true,
  })
  // The pool discards a broken idle connection; the next query reports the outage.
  pool.on('error', () => {})
  const settings = {
    statement_timeout: `'${timeoutMs}'`,
    // Commits must be durable, whatever the server's default.
    synchronous_commit: "replace(current_setting('synchronous_commit'), 'off', 'on')",
    // A function's plan that was cached while a table was small would keep scanning the table as it grew.
    enable_seqscan: "'off'",
    jit: "'off'",
  }
  let isFailing = false

  async function streamRows<Row>(
    { name, text }: Statement,
    values: unknown[],
    onRow: (row: Row) => void,
    signal?: AbortSignal,
  ): Promise<void> {
    const callerErrors: unknown[] = []
    const transaction = createTransaction({
      settings,
      text: name ? `/* ${name} */ ${text}` : text,
      values,
      onRow(row, cancel) {
        if (callerErrors.length > 0) return
        try {
          signal?.throwIfAborted()
          onRow(row as Row)
        } catch (error) {
          callerErrors.push(error)
          cancel()
        }
      },
    })
    try {
      await (pool.query(transaction) as unknown as Promise<unknown>)
      if (isFailing) log.info({}, 'the database is available again')
      isFailing = false
    } catch (error) {
      if (callerErrors.length > 0) throw callerErrors[0]
      const code = getDatabaseErrorCode(error)
      if (!isFailing) log.error({ code, statement: name }, 'a database statement failed')
      isFailing = true
      throw new StoreUnavailable(code)
    }
    if (callerErrors.length > 0) throw callerErrors[0]
  }

  return {
    async query<Row>(statement: Statement, ...values: unknown[]) {
      const rows: Row[] = []
      await streamRows<Row>(statement, values, (row) => rows.push(row))
      return rows
    },
    streamRows,
    close: () => pool.end(),
  }
}

/** Maps `error` to a code. Errors from `pg` itself have no code, and their messages may contain the URL. */
function getDatabaseErrorCode(error: unknown): string {
  const { message = '' } = error as Error
  if (getErrorCode(error) !== 'unknown-error') return getErrorCode(error)
  if (/timeout/i.test(message)) return 'ETIMEDOUT'
  if (/password/i.test(message)) return '28P01'
  return /SSL/.test(message) ? 'no-tls' : 'ECONNRESET'
}
