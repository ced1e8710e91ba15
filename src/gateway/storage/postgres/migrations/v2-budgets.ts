// Lock order in every function: the advisory lock, open requests by id, ledger rows by id, counters by id.
// Amounts are `Money`. A JSON result has them as strings, because they can exceed 2^53.

/** Requests hold this lock shared, and a change of the scopes holds it exclusively. */
const CHECK_VERSION = `
    perform pg_advisory_xact_lock_shared(hashtext('hfroute budgets'));
    if expected_version <> (select version from hfroute_budget_state) then
      return null;
    end if;`

const TABLES = `
  -- One row. "scopes" is the JSON list of what is counted, and "version" changes with it. Callers compute counter ids
  -- from it, so each function takes the version that its caller saw, and returns null if that is stale.
  create table hfroute_budget_state (version int not null, operator_revision bigint not null, scopes text not null);
  insert into hfroute_budget_state values (0, 0, '[]');

  -- A row was charged to the scopes that existed at "budget_version". Later scopes count it in their backfill.
  alter table hfroute_ledger add column budget_version int;

  -- "waiter_replica_id" has the request that has waited longest for this counter. It renews "waiter_seen_at".
  create table hfroute_budget_counters (
    counter_id text collate "C" primary key, spent numeric not null default 0, reserved numeric not null default 0,
    open_count int not null default 0, expires_ms bigint,
    waiter_replica_id text, waiter_since timestamptz, waiter_seen_at timestamptz) with (fillfactor = 70);

  -- "claimed_until" is null once the alert is delivered.
  create table hfroute_budget_alerts (
    counter_id text collate "C" references hfroute_budget_counters on delete cascade, name text collate "C",
    replica_id text not null, claimed_until timestamptz, primary key (counter_id, name));

  -- Start records. "line" is the ledger row to record if the replica dies. "is_released" marks a request that waits
  -- for its next account after an unbilled attempt.
  create table hfroute_open_requests (
    request_id text collate "C" primary key, key_id text collate "C" not null, replica_id text collate "C" not null,
    started_at timestamptz not null, budget_version int not null, reserved numeric not null,
    counter_ids text[] collate "C" not null, is_released boolean not null, line text not null);

  create table hfroute_replicas (replica_id text collate "C" primary key, seen_at timestamptz not null);`

const LOCK_COUNTERS = `
  create function hfroute_lock_counters(created_ids text[], existing_ids text[]) returns void language plpgsql as $body$
  begin
    insert into hfroute_budget_counters (counter_id)
      select distinct id collate "C" from unnest(created_ids) id order by 1 on conflict do nothing;
    perform from hfroute_budget_counters where counter_id = any(created_ids || existing_ids)
      order by counter_id for no key update;
  end $body$;`

const BEGIN_REQUESTS = `
  -- Returns an element for each request: null if it is admitted, else the spend of each counter that blocks it.
  create function hfroute_begin_requests(expected_version int, replica text, requests json, all_counter_ids text[])
  returns json language plpgsql as $body$
  declare
    request record;
    bound record;
    previous hfroute_open_requests;
    counter hfroute_budget_counters;
    previous_counter_ids text[];
    blocking jsonb;
    waiting_since timestamptz;
    has_waiter boolean;
    results jsonb[] := '{}';
  begin
    ${CHECK_VERSION}
    with moved as (
      select counter_ids from hfroute_open_requests
      where request_id = any(array(select value ->> 'request_id' from json_array_elements(requests)))
      order by request_id for update)
    select array_agg(id) into previous_counter_ids from moved, unnest(counter_ids) id;
    if previous_counter_ids is not null or all_counter_ids <> '{}' then
      perform hfroute_lock_counters(all_counter_ids, previous_counter_ids);
    end if;

    for request in select * from json_to_recordset(requests) as (request_id text, key_id text, reserved numeric,
      counter_ids text[], limits json, is_free boolean, waited_ms float8, key_expires_ms bigint, line text)
    loop
      select * into previous from hfroute_open_requests where request_id = request.request_id;
      if found and not previous.is_released then
        update hfroute_budget_counters set reserved = reserved - previous.reserved, open_count = open_count - 1
          where counter_id = any(previous.counter_ids);
        update hfroute_open_requests set reserved = 0, counter_ids = '{}', is_released = true
          where request_id = request.request_id;
      end if;
      if request.key_expires_ms is not null then
        update hfroute_budget_counters set expires_ms = request.key_expires_ms
          where counter_id = 'key||' || request.key_id and expires_ms is null;
      end if;

      blocking := null;
      waiting_since := now() - request.waited_ms * interval '1 ms';
      for bound in select * from json_to_recordset(request.limits) as (
        counter_id text, max_cost numeric, max_open int, is_blocked boolean)
      loop
        select * into counter from hfroute_budget_counters where counter_id = bound.counter_id;
        has_waiter := not request.is_free and counter.waiter_seen_at > now() - interval '1 s';
        if bound.is_blocked
          or has_waiter and counter.waiter_replica_id <> replica and counter.waiter_since < waiting_since then
          null;
        elsif counter.spent + counter.reserved >= bound.max_cost or counter.open_count >= bound.max_open then
          if not request.is_free and (counter.spent >= bound.max_cost) is not true then
            update hfroute_budget_counters set waiter_replica_id = replica, waiter_seen_at = now(),
              waiter_since = case when has_waiter then least(waiter_since, waiting_since) else waiting_since end
              where counter_id = bound.counter_id;
          end if;
        else
          if has_waiter and counter.waiter_replica_id = replica then
            update hfroute_budget_counters set waiter_seen_at = null where counter_id = bound.counter_id;
          end if;
          continue;
        end if;
        blocking := coalesce(blocking, '{}') || jsonb_build_object(bound.counter_id, coalesce(counter.spent, 0)::text);
      end loop;

      results := array_append(results, blocking);
      continue when blocking is not null;
      if request.counter_ids <> '{}' then
        update hfroute_budget_counters set reserved = reserved + request.reserved, open_count = open_count + 1
          where counter_id = any(request.counter_ids);
      end if;
      insert into hfroute_open_requests values (request.request_id, request.key_id, replica, now(), expected_version,
          request.reserved, request.counter_ids, false, request.line)
        on conflict (request_id) do update set budget_version = expected_version, reserved = excluded.reserved,
          counter_ids = excluded.counter_ids, is_released = false, line = excluded.line;
    end loop;
    return to_json(results);
  end $body$;`

const FINISH_REQUESTS = `
  -- Deletes the start records of "request_ids", inserts "ledger_rows", and applies the "charges" of the rows that were
  -- new. "replaced_lines" are estimates to delete first. Returns the changed counters and any estimates in the way.
  create function hfroute_finish_requests(
    expected_version int, request_ids text[], ledger_rows json, charges json, replaced_lines text[])
  returns json language plpgsql as $body$
  declare
    released hfroute_open_requests[];
    inserted_ids text[];
    changes hfroute_budget_counters[];
    counters json;
    estimates json;
  begin
    ${CHECK_VERSION}
    with deleted as (
      delete from hfroute_open_requests open_request where request_id = any(array(
        select request_id from hfroute_open_requests where request_id = any(request_ids) order by request_id for update))
      returning open_request)
    select array_agg(open_request) into released from deleted where (open_request).counter_ids <> '{}';
    if replaced_lines <> '{}' then
      delete from hfroute_ledger where request_id = any(array(select request_id from hfroute_ledger
        where request_id = any(request_ids) and line = any(replaced_lines) order by request_id for update));
    end if;
    with inserted as (
      insert into hfroute_ledger select * from json_populate_recordset(null::hfroute_ledger, ledger_rows)
      order by request_id on conflict do nothing returning request_id)
    select coalesce(array_agg(request_id), '{}') into inserted_ids from inserted;
    if cardinality(inserted_ids) < cardinality(request_ids) then
      select json_agg(line) into estimates from hfroute_ledger
        where request_id = any(request_ids) and request_id <> all(inserted_ids)
          and strpos(line, '"failure_reason":"gateway-crashed"') > 0;
    end if;

    select array_agg((id, spent, reserved, open_count, null, null, null, null)::hfroute_budget_counters) into changes from (
      select id, sum(spent) spent, sum(reserved) reserved, sum(open_count) open_count from (
        select id, 0 spent, reserved, 1 open_count from unnest(released), unnest(counter_ids) id
        union all
        select id, amount, 0, 0
        from json_to_recordset(charges) as (request_id text, counter_ids text[], amount numeric), unnest(counter_ids) id
        where request_id = any(inserted_ids)) deltas
      group by id) sums
      -- Only a key with a limit has a counter.
      where id not like 'key|%' or exists (select from hfroute_budget_counters where counter_id = id);
    if changes is not null then
      perform hfroute_lock_counters(array(select counter_id from unnest(changes)), null);
      with updated as (
        update hfroute_budget_counters counter set spent = counter.spent + change.spent,
          reserved = counter.reserved - change.reserved, open_count = counter.open_count - change.open_count
        from unnest(changes) change where counter.counter_id = change.counter_id
        returning counter.counter_id, counter.spent)
      select json_object_agg(counter_id, spent::text) into counters from updated;
    end if;
    return json_build_object('inserted_count', cardinality(inserted_ids), 'estimates', estimates, 'counters', counters);
  end $body$;`

const UPDATE_SCOPES = `
  -- Replaces the scopes, deletes the counters of "removed_scope_ids", adds the backfilled "totals", and adds the
  -- reservations of the open requests in "attachments" to further counters. Returns null if the version is stale.
  create function hfroute_update_scopes(
    expected_version int, revision bigint, new_scopes text, removed_scope_ids text[], totals json, attachments json)
  returns json language plpgsql as $body$
  begin
    perform pg_advisory_xact_lock(hashtext('hfroute budgets'));
    update hfroute_budget_state set version = version + 1, operator_revision = revision, scopes = new_scopes
      where version = expected_version;
    if not found then
      return null;
    end if;
    if removed_scope_ids <> '{}' then
      delete from hfroute_budget_counters where split_part(counter_id, '|', 1) = any(removed_scope_ids);
      update hfroute_open_requests set counter_ids = array(
        select id from unnest(counter_ids) id where split_part(id, '|', 1) <> all(removed_scope_ids));
    end if;
    with attached as (
      update hfroute_open_requests open_request set counter_ids = open_request.counter_ids || attachment.counter_ids
      from json_to_recordset(attachments) as attachment (request_id text, budget_version int, counter_ids text[])
      where open_request.request_id = attachment.request_id and not open_request.is_released
        and open_request.budget_version = attachment.budget_version
      returning attachment.counter_ids, open_request.reserved)
    insert into hfroute_budget_counters as counter (counter_id, spent, reserved, open_count)
      select id, sum(spent), sum(reserved), sum(open_count) from (
        select id, 0 spent, reserved, 1 open_count from attached, unnest(counter_ids) id
        union all
        select key, value::numeric, 0, 0 from json_each_text(totals)) deltas
      group by id
      on conflict (counter_id) do update set spent = counter.spent + excluded.spent,
        reserved = counter.reserved + excluded.reserved, open_count = counter.open_count + excluded.open_count;
    return 'true';
  end $body$;`

export const BUDGET_SCHEMA = [TABLES, LOCK_COUNTERS, BEGIN_REQUESTS, FINISH_REQUESTS, UPDATE_SCOPES].join('\n')
