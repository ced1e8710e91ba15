import { Failure } from '../../../../protocol/failure.ts'
import type { Database } from '../database.ts'
import { VERSION_1 } from './v1.ts'
import { BUDGET_SCHEMA } from './v2-budgets.ts'
import { OPERATOR_STATE_SCHEMA } from './v2-operator-state.ts'
import { ROLLUP_SCHEMA } from './v2-rollups.ts'

// These statements run in one transaction that blocks other replicas, so none may scan or rewrite `hfroute_ledger`.
// Backfills run afterwards, in batches.
const VERSION_2 = [OPERATOR_STATE_SCHEMA, ROLLUP_SCHEMA, BUDGET_SCHEMA].join('\n')

/** Entry N migrates the schema from version N to N + 1. A released entry must never change. */
const MIGRATIONS = [VERSION_1, VERSION_2]

// One transaction under an advisory lock, so that concurrent replicas are serialized and a failure rolls back
// completely.
const MIGRATION_SQL = `
  do $migrate$
  declare
    version int := 0;
  begin
    perform pg_advisory_xact_lock(hashtext('hfroute schema'));
    if to_regclass('hfroute_state') is not null then
      select schema_version into strict version from hfroute_state;
    end if;
    ${MIGRATIONS.map(
      (statements, fromVersion) => `
    if version <= ${fromVersion} then
      ${statements}
      update hfroute_state set schema_version = ${fromVersion + 1};
    end if;`,
    ).join('')}
  end $migrate$`

/**
 * A row with a character that `server_encoding` cannot store would stay in the spool and keep the ledger unwritable.
 */
async function checkEncoding(database: Database): Promise<void> {
  const [row] = await database.query<{ server_encoding: string }>({ text: 'show server_encoding' })
  // SQL_ASCII performs no conversion, so it stores any text.
  if (row?.server_encoding === 'UTF8' || row?.server_encoding === 'SQL_ASCII') return
  const cause = `the database at GATEWAY_DATABASE_URL has encoding ${row?.server_encoding}, which cannot store all of Unicode`
  throw new Failure('refused', cause, 'create it with `createdb --encoding UTF8 --locale C --template template0`')
}

/** Creates or upgrades the tables. Throws if a later release has upgraded the schema. */
export async function migrateSchema(database: Database): Promise<void> {
  await checkEncoding(database)
  await database.query({ name: 'migrate', text: MIGRATION_SQL })
  const [state] = await database.query<{ schema_version: number }>({ text: 'select schema_version from hfroute_state' })
  if (state?.schema_version === MIGRATIONS.length) return
  const cause = `the database has schema version ${state?.schema_version}, and this release supports up to ${MIGRATIONS.length}`
  throw new Failure('refused', cause, 'upgrade hfroute')
}
