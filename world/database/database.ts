import type { Server } from 'node:http'
import { createServer } from 'node:net'
import type { Process } from '../core/process.ts'
import type { Host } from '../host.ts'
import type { SimNetwork } from '../network/network.ts'
import type { SimSocket } from '../network/socket.ts'
import type { DatabaseEngine } from './engine.ts'
import { DatabaseFaults, type DatabaseStatement } from './faults.ts'
import {
  encodeErrorResponse,
  FrontendParser,
  findError,
  isInTransaction,
  STARTUP_RESPONSE,
  type WireStatement,
} from './wire.ts'

const QUERY_CANCELED = '57014'
const SCHEMA_CHANGE_PATTERN = /\b(?:create|alter|drop)\s/i

/**
 * A PostgreSQL server on the host `database`, with the gateway's current schema and no data. Statements interleave
 * whole, and a commit survives every crash of the host.
 */
export class SimDatabase {
  readonly host: Host
  readonly faults: DatabaseFaults
  /** Every statement that has run, in order. `error` is its SQLSTATE and message. */
  readonly statements: Array<DatabaseStatement & { error: string | null }> = []
  /** True if the scenario wrote to the database with `execute`. Invariants then skip its contents. */
  hasManualEdits = false
  readonly #network: SimNetwork
  readonly #engine: DatabaseEngine | null
  #process: Process | null = null

  /** @param engine Null if the run uses the file store. The server then never starts. */
  constructor(host: Host, network: SimNetwork, engine: DatabaseEngine | null) {
    this.host = host
    this.faults = new DatabaseFaults(host.context)
    this.#network = network
    this.#engine = engine
    this.start()
  }

  get isUp(): boolean {
    return this.#process?.isAlive ?? false
  }

  /** Ends an outage. */
  start(): void {
    if (!this.#engine || this.isUp) return
    if (this.#process) this.host.context.recordEvent('note', this.host.name, 'boots')
    this.#process = this.host.startProcess()
    const server = createServer((socket) => this.#serveConnection(socket as unknown as SimSocket))
    this.#network.listen(this.#process, server as Server, { host: '0.0.0.0', port: 5432 })
  }

  /** Starts an outage: open connections are reset, and new ones are refused. */
  kill(): void {
    this.#process?.kill()
  }

  /** While `isReadOnly` is true, every write fails with SQLSTATE 25006, as on a standby. */
  setReadOnly(isReadOnly: boolean): void {
    this.host.context.recordEvent('fault', this.host.name, isReadOnly ? 'becomes read-only' : 'becomes writable')
    this.query(`set default_transaction_read_only = ${isReadOnly}`)
  }

  /** Reads rows synchronously, without delays or faults. */
  // biome-ignore lint/suspicious/noExplicitAny: scenarios read rows of many shapes
  query<Row = any>(sql: string): Row[] {
    if (!this.#engine) throw new Error("this run uses the file store; add 'postgres' to the scenario's `stores`")
    return this.#engine.query(sql)
  }

  /** Like `query`, for `sql` that changes rows or the schema. */
  execute(sql: string): void {
    this.hasManualEdits = true
    if (SCHEMA_CHANGE_PATTERN.test(sql)) this.#engine?.discardSnapshot()
    this.query(sql)
  }

  /** Drops every table and function, so that the next gateway to start migrates an empty database. */
  dropSchema(): void {
    this.#engine?.discardSnapshot()
    this.query('drop schema public cascade; create schema public')
  }

  stopFaults(): void {
    if (!this.#engine) return
    this.faults.clearFaults()
    this.query('reset default_transaction_read_only')
    this.start()
  }

  #serveConnection(socket: SimSocket): void {
    const parser = new FrontendParser()
    let previousStatement = Promise.resolve()
    socket.on('error', () => {})
    socket.on('end', () => previousStatement.then(() => socket.destroy()))
    socket.on('data', (chunk: Buffer) => {
      for (const parsed of parser.parseChunk(chunk)) {
        if (parsed === 'startup') socket.write(STARTUP_RESPONSE)
        else previousStatement = previousStatement.then(() => this.#handleStatement(socket, parsed))
      }
    })
  }

  async #handleStatement(socket: SimSocket, { name, text, messages }: WireStatement): Promise<void> {
    const { context } = this.host
    const client = (socket.peer as SimSocket).process
    const statement = { from: client.host.name, name, text }
    const recordFault = (fault: string) => context.recordEvent('fault', this.host.name, `${fault} ${statement.name}`)
    context.recordEvent('message', statement.from, statement.name, this.host.name, { processId: client.id })
    context.emit('written', messages.toString('latin1'), 'the database')

    const released = this.faults.findHold(statement)
    if (released) {
      recordFault('holds')
      await released
    }
    if (!socket.process.isAlive || context.isFinished) return
    const fault = this.faults.selectFault(statement)
    if (fault) recordFault(`${fault} at`)

    if (fault === 'error') return void socket.write(encodeErrorResponse(QUERY_CANCELED))
    const response = fault?.endsWith('before') ? null : this.#runStatement(statement, messages)
    if (fault?.startsWith('kill')) client.kill()
    else if (fault) socket.resetConnection()
    else if (!socket.destroyed) socket.write(response)
  }

  #runStatement(statement: DatabaseStatement, messages: Buffer): Buffer {
    const response = (this.#engine as DatabaseEngine).exchangeMessages(messages)
    const error = findError(response)
    this.statements.push({ ...statement, error })
    if (error) this.host.context.recordEvent('message', this.host.name, `ERROR ${error}`, statement.from)
    if (!isInTransaction(response)) return response
    this.query('rollback')
    if (error) return response
    throw new Error(`"${statement.name}" left a transaction open; every statement must be its own transaction`)
  }
}
