/** The schema of release 0.1.0. */
export const VERSION_1 = `
  -- One row. Locking it puts the claims of all replicas in one order, which keeps the count of attempts exact.
  create table hfroute_state (schema_version int not null, attempts int not null);
  insert into hfroute_state values (0, 0);

  create table hfroute_attempts (
    id_hash text collate "C" primary key, key_id text collate "C", expires_ms bigint not null, attempt text not null);
  create index on hfroute_attempts (expires_ms);

  create table hfroute_leases (
    key_id text collate "C" primary key, lane text not null, expires_ms bigint not null, lease text not null);
  create index on hfroute_leases (expires_ms);

  create table hfroute_ledger (
    request_id text collate "C" primary key, key_id text collate "C" not null, started_at timestamptz not null,
    day text collate "C", repo text collate "C", role text collate "C", model text collate "C",
    policy text collate "C", issue text collate "C", refusal text collate "C",
    forwarded_model text collate "C",
    requests int not null, refused int not null, unpriced int not null,
    input_tokens bigint not null, output_tokens bigint not null,
    cache_read_input_tokens bigint not null, cache_creation_input_tokens bigint not null, cost_usd numeric not null,
    line text not null);
  create index on hfroute_ledger (key_id);
  create index on hfroute_ledger (started_at);

  -- The earlier of the two clocks, so that a replica whose clock runs ahead destroys nothing.
  create function hfroute_cutoff(now_ms bigint) returns bigint language sql stable
    as 'select least(now_ms, (extract(epoch from now()) * 1000)::bigint)';

  create function hfroute_reap(now_ms bigint, max_rows int) returns int language plpgsql as $body$
  declare
    cutoff_ms bigint := hfroute_cutoff(now_ms);
    reaped_attempts int;
    reaped_leases int;
  begin
    perform from hfroute_state for update;
    delete from hfroute_attempts where id_hash = any(array(
      select id_hash from hfroute_attempts where expires_ms <= cutoff_ms order by expires_ms limit max_rows));
    get diagnostics reaped_attempts = row_count;
    delete from hfroute_leases where key_id = any(array(
      select key_id from hfroute_leases where expires_ms <= cutoff_ms order by expires_ms limit max_rows));
    get diagnostics reaped_leases = row_count;
    update hfroute_state set attempts = attempts - reaped_attempts;
    return greatest(reaped_attempts, reaped_leases);
  end $body$;

  -- Answers each claim with "recorded", "full" or the attempt that already has its id.
  create function hfroute_claim(claims json, capacity int, now_ms bigint) returns text[] language plpgsql as $body$
  declare
    claim record;
    known hfroute_attempts;
    tracked int;
    answers text[] := '{}';
  begin
    select attempts into strict tracked from hfroute_state for update;
    if tracked + json_array_length(claims) > capacity then
      perform hfroute_reap(now_ms, json_array_length(claims));
      select attempts into tracked from hfroute_state;
    end if;
    for claim in select * from json_to_recordset(claims) as (
      id_hash text, kept_until_ms bigint, attempt text, key_id text, lane text, expires_ms bigint, lease text)
    loop
      select * into known from hfroute_attempts where id_hash = claim.id_hash;
      if known.expires_ms > hfroute_cutoff(now_ms) then
        answers := answers || known.attempt;
        continue;
      elsif found then
        delete from hfroute_attempts where id_hash = known.id_hash;
        delete from hfroute_leases where key_id = known.key_id;
      elsif tracked >= capacity then
        answers := answers || 'full'::text;
        continue;
      else
        tracked := tracked + 1;
      end if;
      insert into hfroute_attempts values (claim.id_hash, claim.key_id, claim.kept_until_ms, claim.attempt);
      if claim.key_id is not null then
        insert into hfroute_leases values (claim.key_id, claim.lane, claim.expires_ms, claim.lease);
      end if;
      answers := answers || 'recorded'::text;
    end loop;
    update hfroute_state set attempts = tracked;
    return answers;
  end $body$;`
