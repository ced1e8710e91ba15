/**
 * The durations of the time buckets that index the ledger, in minutes and in descending order. Each divides the
 * previous one. Changing them requires a migration.
 */
export const BUCKET_SPANS_MINUTES = [184_320, 11_520, 1440, 120, 10, 1]

const BACKFILL_BATCH_ROWS = 100_000

const buildChangeInsert = (source: string) => `
  insert into hfroute_ledger_changes (minute, row_count)
  select floor(extract(epoch from started_at) / 60), count(*) from ${source} group by 1 order by 1`

const buildChangeTrigger = (name: string, event: string, transitionTable: 'old' | 'new') => `
  create trigger ${name} after ${event} on hfroute_ledger referencing ${transitionTable} table as changed_rows
    for each statement execute function hfroute_record_ledger_changes();`

export const ROLLUP_SCHEMA = `
  -- These columns are null in rows written by 0.1.0. "receipt_keys" is a JSON array of what a receipt groups by.
  alter table hfroute_ledger add account text collate "C", add pr text collate "C", add spawn text collate "C",
    add estimated_cost_usd numeric, add receipt_keys text collate "C";

  -- Insert-only, so that writers of the ledger never wait for each other here.
  create table hfroute_ledger_changes (
    id bigint generated always as identity, minute bigint not null, row_count bigint not null);

  -- "version" is the sum of the ids of a bucket's changes, and "change_count" an upper bound of its row count. The row
  -- whose "span" is 0 is the backfill cursor: "start" is the next minute to index, and "version" is 1 when complete.
  create table hfroute_ledger_buckets (
    span int, start bigint, version numeric not null, change_count bigint not null, primary key (span, start));

  -- A cache: "content" includes a checksum and the version of the bucket that it was computed from.
  create table hfroute_rollups (
    price_fingerprint text collate "C", layout_index int, span int, start bigint, content text not null,
    written_at timestamptz not null default now(), primary key (price_fingerprint, layout_index, span, start));

  create function hfroute_record_ledger_changes() returns trigger language plpgsql set search_path from current as $body$
  begin
    if tg_op = 'TRUNCATE' then
      perform pg_advisory_xact_lock(hashtext('hfroute ledger index'));
      delete from hfroute_ledger_buckets;
      delete from hfroute_rollups;
    else
      ${buildChangeInsert('changed_rows')};
    end if;
    return null;
  end $body$;
  ${buildChangeTrigger('hfroute_inserted', 'insert', 'new')}
  ${buildChangeTrigger('hfroute_deleted', 'delete', 'old')}
  ${buildChangeTrigger('hfroute_updated_from', 'update', 'old')}
  ${buildChangeTrigger('hfroute_updated_to', 'update', 'new')}
  create trigger hfroute_truncated after truncate on hfroute_ledger
    for each statement execute function hfroute_record_ledger_changes();

  -- Moves the recorded changes into the buckets, after one batch of the backfill if that is incomplete. Returns true if
  -- the buckets cover every row. Counting a row twice is harmless, so the backfill can overlap the triggers.
  create function hfroute_index_ledger() returns boolean language plpgsql as $body$
  declare
    backfill hfroute_ledger_buckets;
    from_time timestamptz;
    until_minute bigint;
  begin
    select * into backfill from hfroute_ledger_buckets where span = 0;
    if backfill.version = 1 and not exists (select from hfroute_ledger_changes) then
      return true;
    end if;
    perform pg_advisory_xact_lock(hashtext('hfroute ledger index'));
    select * into backfill from hfroute_ledger_buckets where span = 0;
    if backfill.version is distinct from 1 then
      from_time := coalesce(to_timestamp(backfill.start * 60), '-infinity');
      select floor(extract(epoch from started_at) / 60) + 1 into until_minute from hfroute_ledger
        where started_at >= from_time order by started_at offset ${BACKFILL_BATCH_ROWS} limit 1;
      ${buildChangeInsert(`hfroute_ledger
        where started_at >= from_time and started_at < coalesce(to_timestamp(until_minute * 60), 'infinity')`)};
      delete from hfroute_ledger_buckets where span = 0;
      insert into hfroute_ledger_buckets values (0, coalesce(until_minute, 0), (until_minute is null)::int, 0);
    end if;
    with changes as (delete from hfroute_ledger_changes returning *)
    insert into hfroute_ledger_buckets as bucket
      select span, minute - (minute % span + span) % span, sum(id), sum(row_count)
      from changes, unnest(array[${BUCKET_SPANS_MINUTES}]) span group by 1, 2
      on conflict (span, start) do update
      set version = bucket.version + excluded.version, change_count = bucket.change_count + excluded.change_count;
    return until_minute is null;
  end $body$;`
