import type pg from 'pg'

export interface TransactionRequest {
  /** Run-time parameters for this transaction only, as SQL expressions. */
  settings: Readonly<Record<string, string>>
  text: string
  values: readonly unknown[]
  /** Receives each row as it arrives. `cancel` closes the connection, which ends the statement on the server. */
  onRow(row: pg.QueryResultRow, cancelQuery: () => void): void
}

export type TransactionFactory = (request: TransactionRequest) => pg.Submittable

/**
 * Returns a factory of queries that send `begin`, `settings`, the statement and `commit` in one write and one round
 * trip. They use no session state and no named statement, so they work behind a pooler in transaction mode.
 */
export function createTransactionFactory(require: NodeJS.Require): TransactionFactory {
  const { Query }: typeof pg = require('pg')
  const { prepareValue } = require('pg/lib/utils.js')

  return ({ settings, text, values, onRow }) => {
    const query = new Query(text) as pg.Query & { handleError(error: Error): void }
    const assignments = Object.entries(settings).map(([name, value]) => `set_config('${name}', ${value}, true)`)
    query.submit = (connection) => {
      const sendStatement = (statementText: string, parameters?: readonly unknown[]) => {
        connection.parse({ name: '', text: statementText, types: [] }, true)
        connection.bind({ values: parameters?.map((value) => prepareValue(value)) }, true)
        if (parameters) connection.describe({ type: 'P' }, true)
        connection.execute({}, true)
      }
      connection.stream.cork()
      sendStatement('begin isolation level read committed')
      // The condition is false, so the assignments return no row.
      sendStatement(`select where concat(${assignments}) is null`)
      sendStatement(text, values)
      sendStatement('commit')
      connection.sync()
      connection.stream.uncork()

      function cancelQuery(): void {
        connection.stream.destroy()
        // The rest of the response may already have been read. The query must still fail, or the pool would reuse the
        // closed connection.
        query.handleError(new Error('the statement was cancelled'))
      }
      query.on('row', (row, result) => {
        // `pg` also appends each row to `result`. Removing the previous one keeps memory use constant.
        result?.rows.pop()
        onRow(row, cancelQuery)
      })
    }
    return query
  }
}
