export const OPERATOR_STATE_SCHEMA = `
  create table hfroute_audit (
    revision bigint primary key, kind text not null, id text collate "C" not null, entry text not null);
  create index on hfroute_audit (kind, id, revision) where kind <> 'abort';

  -- A writer numbers its entries from the last committed revision, so the primary key admits one writer per revision,
  -- and revisions become visible in order.
  create function hfroute_append_audit(entries json) returns boolean language plpgsql as $body$
  begin
    insert into hfroute_audit select * from json_populate_recordset(null::hfroute_audit, entries);
    return true;
  exception when unique_violation then
    return false;
  end $body$;`
