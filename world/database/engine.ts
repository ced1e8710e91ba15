import { randomUUID } from 'node:crypto'
import { mkdir, readFile, rename, writeFile } from 'node:fs/promises'
import { createRequire } from 'node:module'
import { join } from 'node:path'
import type { Extension, messages, PGlite } from '@electric-sql/pglite'
import { Failure } from '../../src/protocol/failure.ts'

type PGliteModule = typeof import('@electric-sql/pglite')

const PACKAGE_NAME = '@electric-sql/pglite'
const require = createRequire(import.meta.url)

const LIST_USED_TABLES_SQL = `select oid::regclass::text as name from pg_class
  where relnamespace = 'public'::regnamespace and relkind = 'r' and pg_relation_size(oid) > 0`

/** PostgreSQL compiled to WebAssembly. It has one session, runs statements synchronously and serves every run of a process. */
export interface DatabaseEngine {
  readonly hasSnapshot: boolean
  /** Processes complete `frontendMessages`, and returns the backend's response. */
  exchangeMessages(frontendMessages: Uint8Array): Buffer
  /** Runs `sql`, and returns the rows of its last statement. */
  query<Row>(sql: string): Row[]
  /** Records the current contents as the state in which every run starts. */
  saveSnapshot(): void
  discardSnapshot(): void
  /** Clears the session, then restores the snapshot, or drops every table if there is none. */
  reset(): void
}

// Not exported, so that the published types do not need the optional package.
class PGliteEngine implements DatabaseEngine {
  readonly #module: PGliteModule
  readonly #pglite: PGlite
  /** Restores the rows and sequences of a newly migrated database. Null if the schema must be created again. */
  #restoreSql: string | null = null

  constructor(module: PGliteModule, pglite: PGlite) {
    this.#module = module
    this.#pglite = pglite
  }

  get hasSnapshot(): boolean {
    return this.#restoreSql !== null
  }

  exchangeMessages(frontendMessages: Uint8Array): Buffer {
    const chunks: Buffer[] = []
    // Without `syncToFs`, this method has finished when it returns.
    void this.#pglite.execProtocolRawStream(frontendMessages, {
      syncToFs: false,
      onRawData: (bytes) => chunks.push(Buffer.from(bytes)),
    })
    return Buffer.concat(chunks)
  }

  query<Row>(sql: string): Row[] {
    const { protocol, parse } = this.#module
    const backendMessages: messages.BackendMessage[] = []
    const response = new Uint8Array(this.exchangeMessages(protocol.serialize.query(sql)))
    new protocol.Parser().parse(response, (message) => backendMessages.push(message))
    const error = backendMessages.find(({ name }) => name === 'error')
    if (error) throw error
    return (parse.parseResults(backendMessages, this.#pglite.parsers).at(-1)?.rows ?? []) as Row[]
  }

  saveSnapshot(): void {
    const inserts = this.#listUsedTables().flatMap((table) =>
      this.query<{ sql: string }>(`select format('insert into ${table} overriding system value
        select * from json_populate_recordset(null::${table}, %L)', coalesce(json_agg(t), '[]')) as sql from ${table} t`),
    )
    const sequenceResets = this.query<{ sql: string }>(`select format('select setval(%L, %s, %L)',
      sequencename, coalesce(last_value, start_value), last_value is not null) as sql from pg_sequences`)
    this.#restoreSql = [...inserts, ...sequenceResets].map(({ sql }) => sql).join(';')
  }

  discardSnapshot(): void {
    this.#restoreSql = null
  }

  reset(): void {
    this.query('discard all')
    if (this.#restoreSql === null) {
      this.query('drop schema public cascade; create schema public')
      return
    }
    // Unlike `delete`, `truncate` also resets the physical order of rows, which would otherwise depend on earlier runs.
    const tables = this.#listUsedTables()
    if (tables.length > 0) this.query(`truncate ${tables.join()} cascade; ${this.#restoreSql}`)
  }

  #listUsedTables(): string[] {
    return this.query<{ name: string }>(LIST_USED_TABLES_SQL).map(({ name }) => name)
  }
}

/**
 * Disables `setitimer`. Its JavaScript timers would outlive a run, and then fire continuously, because their deadlines
 * are in virtual time. Statements run synchronously, so no timeout could interrupt one anyway.
 */
const disableTimers: Extension = {
  name: 'disable-timers',
  setup: async (_pglite, options) => ({
    emscriptenOpts: {
      ...options,
      instantiateWasm(imports: { env: object }, onInstantiated: unknown) {
        Object.assign(imports.env, { _setitimer_js: () => 0 })
        return options.instantiateWasm(imports, onInstantiated)
      },
    },
  }),
}

export function isDatabaseEngineInstalled(): boolean {
  try {
    return Boolean(require.resolve(PACKAGE_NAME))
  } catch {
    return false
  }
}

export function assertDatabaseEngineInstalled(): void {
  if (isDatabaseEngineInstalled()) return
  const hint = `run \`npm install --save-dev ${PACKAGE_NAME}\``
  throw new Failure('usage', `scenarios on PostgreSQL need the package ${PACKAGE_NAME}`, hint)
}

let enginePromise: Promise<DatabaseEngine> | undefined

/** Starts the engine of this process on the first call. Performs real I/O, so call it outside a run. */
export const loadDatabaseEngine = (): Promise<DatabaseEngine> => (enginePromise ??= startEngine())

async function startEngine(): Promise<DatabaseEngine> {
  assertDatabaseEngineInstalled()
  const module = await import('@electric-sql/pglite')
  // The gateway requires the driver on demand, which would read real files during a run.
  require('pg')

  // Loading a dump of an empty cluster takes a quarter of the CPU time of `initdb`.
  const packageDirectory = join(require.resolve(PACKAGE_NAME), '../..')
  const { version } = require(join(packageDirectory, 'package.json'))
  const cacheDirectory = join(packageDirectory, '../../.cache/hydraflow-routing')
  const dumpPath = join(cacheDirectory, `pglite-${version}.tar`)
  const dump = await readFile(dumpPath).catch(() => null)
  const pglite = await module.PGlite.create({
    extensions: { disableTimers },
    loadDataDir: dump ? new Blob([dump]) : undefined,
  })
  if (!dump) {
    const tempPath = join(cacheDirectory, randomUUID())
    await mkdir(cacheDirectory, { recursive: true })
      .then(async () => writeFile(tempPath, await (await pglite.dumpDataDir('none')).bytes()))
      .then(() => rename(tempPath, dumpPath))
      // A read-only `node_modules` only makes the next start slower.
      .catch(() => {})
  }
  return new PGliteEngine(module, pglite)
}
