-- The way between a coordinator and its shards, over postgres_fdw.
-- Only functions of omics_sealed touch the foreign tables. Users reach them through the wrappers at
-- the end, which find a placement under row security.

-- On a shard --

-- A request stays in memory until it is answered, since storing a long one takes longer than
-- sending it. Its row only says that the role may ask about this part.
CREATE OR REPLACE FUNCTION omics_sealed.hold_request() RETURNS trigger
LANGUAGE plpython3u SET search_path = pg_catalog, pg_temp AS $$
GD["pgomics request"], TD["new"]["request"] = TD["new"]["request"], b""
return "MODIFY"
$$;
CREATE OR REPLACE TRIGGER hold BEFORE INSERT ON omics_store.part_request
FOR EACH ROW EXECUTE FUNCTION omics_sealed.hold_request();

CREATE OR REPLACE FUNCTION omics_internal.answer_coordinator() RETURNS bytea
LANGUAGE plpython3u STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
plpy.execute("SELECT omics_internal.load_code()")
from pgomics.backend.entry import answer_coordinator
return answer_coordinator(GD.pop("pgomics request", b""))
$$;

CREATE OR REPLACE VIEW omics_internal.part_answer WITH (security_invoker) AS
SELECT omics_internal.answer_coordinator() AS answer;

CREATE OR REPLACE VIEW omics_internal.part_greeting WITH (security_invoker) AS
SELECT digest FROM omics_internal.installation, omics_internal.enrol(current_user);

-- On a coordinator --

-- Differs in a restored or copied database, which must never delete the original's parts.
CREATE OR REPLACE FUNCTION omics_sealed.home() RETURNS text LANGUAGE sql VOLATILE
RETURN (SELECT concat_ws('/', system_identifier, timeline_id, d.oid,
                         encode(sha256(convert_to(current_setting('data_directory'), 'UTF8')), 'hex'))
        FROM pg_control_system(), pg_control_checkpoint(), pg_database AS d
        WHERE d.datname = current_database());

-- postgres_fdw's errors do not say which server they are from, so each is tried on its own.
CREATE OR REPLACE FUNCTION omics_sealed.blame(shards integer[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    shard record;
    reason text;
BEGIN
    FOR shard IN SELECT * FROM omics_internal.shard WHERE id = ANY (shards) LOOP
        BEGIN
            EXECUTE format('SELECT FROM omics_sealed.part_%s LIMIT 1', shard.id);
        EXCEPTION WHEN OTHERS THEN
            GET STACKED DIAGNOSTICS reason = PG_EXCEPTION_DETAIL;
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = format('shard "%s" does not answer', shard.name),
                DETAIL = concat_ws(': ', SQLERRM, nullif(reason, '')),
                HINT = 'Start it, or give its new address to omics.add_shard with replace => true.';
        END;
    END LOOP;
END $$;

CREATE OR REPLACE PROCEDURE omics_sealed.disconnect(shard integer)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET client_min_messages = warning AS $$
BEGIN
    EXECUTE format('DROP SERVER IF EXISTS pgomics_shard_%s CASCADE', shard);
END $$;

-- Gives the shard's release. `options` are libpq's.
CREATE OR REPLACE FUNCTION omics_sealed.connect(shard integer, options jsonb) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET client_min_messages = warning AS $$
DECLARE
    server text;
    login text;
    remote record;
    digest text;
BEGIN
    CREATE EXTENSION IF NOT EXISTS postgres_fdw SCHEMA pg_catalog;
    CALL omics_sealed.disconnect(shard);
    SELECT string_agg(option, ', ') FILTER (WHERE key NOT IN ('user', 'password', 'sslpassword')),
           string_agg(option, ', ') FILTER (WHERE key IN ('user', 'password', 'sslpassword'))
    INTO server, login
    FROM jsonb_each_text(options), format('%I %L', key, value) AS option;
    -- PUBLIC has no right to the server or its tables, and cannot see the mapping's options.
    EXECUTE format('CREATE SERVER pgomics_shard_%1$s FOREIGN DATA WRAPPER postgres_fdw OPTIONS (%2$s);
                    CREATE USER MAPPING FOR PUBLIC SERVER pgomics_shard_%1$s OPTIONS (%3$s)',
                   shard, server, login);
    FOR remote IN SELECT * FROM (VALUES
        ('omics_store', 'part', 'id uuid, home text, writer bigint, base uuid'),
        ('omics_store', 'part_row', 'part uuid, position integer, cells bytea'),
        ('omics_store', 'part_request', 'part uuid, shard text, digest text, request bytea'),
        ('omics_internal', 'part_answer', 'answer bytea'),
        ('omics_internal', 'part_greeting', 'digest text')) AS t (schema, name, columns)
    LOOP
        EXECUTE format('CREATE FOREIGN TABLE omics_sealed.%2$s_%4$s (%3$s) SERVER pgomics_shard_%4$s
                        OPTIONS (schema_name %1$L, table_name %2$L)',
                       remote.schema, remote.name, remote.columns, shard);
    END LOOP;
    PERFORM omics_sealed.blame(ARRAY[shard]);
    EXECUTE format('SELECT digest FROM omics_sealed.part_greeting_%s', shard) INTO digest;
    RETURN digest;
END $$;

CREATE OR REPLACE FUNCTION omics_sealed.place(version bigint) RETURNS integer
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    shards integer[];
    parts uuid[];
    base omics_internal.placement;
BEGIN
    SELECT p.* INTO base FROM omics_internal.placement AS p, omics_store.version AS v
    WHERE v.id = place.version AND p.version = v.base AND p.retired_by IS NULL;
    SELECT array_agg(id ORDER BY id), array_agg(gen_random_uuid()) INTO shards, parts
    FROM (SELECT id FROM omics_internal.shard WHERE base.shards IS NULL OR id = ANY (base.shards)
          FOR KEY SHARE) AS registered;
    IF shards IS NULL THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = 'there are no shards',
            HINT = 'An administrator adds them with omics.add_shard.';
    END IF;
    PERFORM omics_sealed.blame(shards);
    INSERT INTO omics_internal.placement VALUES (version, shards, parts);
    FOR i IN 1 .. cardinality(shards) LOOP
        EXECUTE format('INSERT INTO omics_sealed.part_%s VALUES ($1, $2, $3, $4)', shards[i])
            USING parts[i], omics_sealed.home(), pg_current_xact_id()::text::bigint, base.parts[i];
    END LOOP;
    RETURN cardinality(shards);
END $$;

CREATE OR REPLACE FUNCTION omics_sealed.retire(placement omics_internal.placement) RETURNS void
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    UPDATE omics_internal.placement SET retired_by = pg_current_xact_id() WHERE parts = ($1).parts
$$;

-- Deals out the genes from position `first`, each of `width` bytes.
CREATE OR REPLACE FUNCTION omics_sealed.send(
    p omics_internal.placement, first integer, width integer, cells bytea) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    FOR i IN 1 .. cardinality(p.shards) LOOP
        EXECUTE format('INSERT INTO omics_sealed.part_row_%s
                        SELECT $1, $2 + gene, substr($4, gene * $3 + 1, $3)
                        FROM generate_series(0, length($4) / $3 - 1) AS gene
                        WHERE mod($2 + gene - 1, $5) = $6', p.shards[i])
            USING p.parts[i], first, width, cells, cardinality(p.shards), i - 1;
    END LOOP;
EXCEPTION WHEN OTHERS THEN
    PERFORM omics_sealed.blame(p.shards);
    RAISE;
END $$;

-- The genes from `first` to `last`, or else those at `positions`, in any order.
CREATE OR REPLACE FUNCTION omics_sealed.fetch(
    p omics_internal.placement, first integer, last integer, positions integer[])
RETURNS TABLE ("position" integer, cells bytea)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    n_found bigint;
BEGIN
    BEGIN
        RETURN QUERY EXECUTE (
            SELECT string_agg(format(
                'SELECT position, cells FROM omics_sealed.part_row_%s WHERE part = %L AND position %s',
                shard, part, CASE WHEN positions IS NULL THEN 'BETWEEN $1 AND $2' ELSE '= ANY ($3)' END
            ), ' UNION ALL ') FROM unnest(p.shards, p.parts) AS each (shard, part)
        ) USING first, last, positions;
        GET DIAGNOSTICS n_found = ROW_COUNT;
    EXCEPTION WHEN OTHERS THEN
        PERFORM omics_sealed.blame(p.shards);
        RAISE;
    END;
    IF n_found <> coalesce(last - first + 1, (SELECT count(DISTINCT x) FROM unnest(positions) AS x)) THEN
        PERFORM omics_sealed.check_parts(p);
        RAISE data_exception USING MESSAGE = 'the shards lack genes of this dataset';
    END IF;
END $$;

CREATE OR REPLACE FUNCTION omics_sealed.check_parts(p omics_internal.placement) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    held boolean;
BEGIN
    FOR i IN 1 .. cardinality(p.shards) LOOP
        EXECUTE format('SELECT true FROM omics_sealed.part_%s WHERE id = $1', p.shards[i])
            INTO held USING p.parts[i];
        IF held IS NULL THEN
            RAISE serialization_failure USING
                MESSAGE = format('shard "%s" no longer has its part of this dataset',
                                 (SELECT name FROM omics_internal.shard WHERE id = p.shards[i])),
                HINT = 'If the dataset has just changed, run the call again. Else restore the shard.';
        END IF;
    END LOOP;
END $$;

-- The shards answer at the same time. An ORDER BY here would make them take turns.
CREATE OR REPLACE FUNCTION omics_sealed.ask(p omics_internal.placement, requests bytea[])
RETURNS TABLE (number integer, answer bytea)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_async_append = on
AS $$
BEGIN
    FOR i IN 1 .. cardinality(p.shards) LOOP
        EXECUTE format('INSERT INTO omics_sealed.part_request_%s SELECT $1, s.name, i.digest, $2
                        FROM omics_internal.shard AS s, omics_internal.installation AS i
                        WHERE s.id = %1$s', p.shards[i]) USING p.parts[i], requests[i];
    END LOOP;
    RETURN QUERY EXECUTE (
        SELECT string_agg(format('SELECT %s, answer FROM omics_sealed.part_answer_%s', i, shard),
                          ' UNION ALL ')
        FROM unnest(p.shards) WITH ORDINALITY AS each (shard, i));
EXCEPTION WHEN OTHERS THEN
    PERFORM omics_sealed.blame(p.shards);
    PERFORM omics_sealed.check_parts(p);
    RAISE;
END $$;

-- Deletes this database's parts that no placement names. There is no two-phase commit, so a part
-- stays while its writer runs, and until its retirement has committed; only `dropped` go at once.
CREATE OR REPLACE FUNCTION omics_sealed.sweep(dropped bigint[])
RETURNS TABLE (shard text, n_parts integer, error text)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    own CONSTANT xid8 := pg_current_xact_id_if_assigned();
    number integer;
    orphans uuid[];
BEGIN
    FOR number, shard IN SELECT s.id, s.name FROM omics_internal.shard AS s ORDER BY 1 LOOP
        BEGIN
            EXECUTE format($q$
                SELECT array_agg(held.id) FROM omics_sealed.part_%s AS held
                WHERE home = $1 AND pg_visible_in_snapshot(writer::text::xid8, pg_current_snapshot())
                  AND NOT EXISTS (
                      SELECT FROM omics_internal.placement WHERE held.id = ANY (parts)
                      AND (retired_by IS NULL OR retired_by = $2 AND version <> ALL ($3)))
                  AND pg_try_advisory_xact_lock(hashtextextended(held.id::text, 0))
                $q$, number) INTO orphans USING omics_sealed.home(), own, dropped;
            EXECUTE format('DELETE FROM omics_sealed.part_%s WHERE id = ANY ($1)', number)
                USING orphans;
            n_parts := coalesce(cardinality(orphans), 0);
            error := NULL;
        EXCEPTION WHEN OTHERS THEN
            n_parts := NULL;
            error := SQLERRM;
        END;
        RETURN NEXT;
    END LOOP;
    DELETE FROM omics_internal.placement WHERE ctid IN (
        SELECT ctid FROM omics_internal.placement
        WHERE retired_by <> coalesce(own, '0') FOR UPDATE SKIP LOCKED);
END $$;

-- During an upgrade, an older function of the same name may still be there.
GRANT EXECUTE ON FUNCTION
    omics_sealed.place(bigint), omics_sealed.retire(omics_internal.placement),
    omics_sealed.send(omics_internal.placement, integer, integer, bytea),
    omics_sealed.fetch(omics_internal.placement, integer, integer, integer[]),
    omics_sealed.ask(omics_internal.placement, bytea[]), omics_sealed.sweep(bigint[])
TO omics_user;

-- What a user may call --

CREATE OR REPLACE FUNCTION omics_internal.own_version(version bigint) RETURNS bigint
LANGUAGE sql STABLE
RETURN CASE WHEN EXISTS (
    SELECT FROM omics_store.version AS v WHERE v.id = $1 AND v.owner = omics_sealed.caller()
) THEN $1 ELSE omics_internal.fail(
    '42501', 'only its owner can change where a dataset lies', NULL, NULL)::integer END;

CREATE OR REPLACE FUNCTION omics_internal.placement_of(version bigint)
RETURNS omics_internal.placement LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    found_row omics_internal.placement;
BEGIN
    SELECT * INTO found_row FROM omics_internal.placement AS p
    WHERE p.version = placement_of.version AND p.retired_by IS NULL;
    IF NOT FOUND THEN
        RAISE serialization_failure
            USING MESSAGE = 'the dataset is no longer on the shards', HINT = 'Run the call again.';
    END IF;
    RETURN found_row;
END $$;

CREATE OR REPLACE FUNCTION omics_internal.place(version bigint) RETURNS integer
LANGUAGE sql VOLATILE RETURN omics_sealed.place(omics_internal.own_version($1));

CREATE OR REPLACE FUNCTION omics_internal.retire(version bigint) RETURNS void LANGUAGE sql VOLATILE
RETURN omics_sealed.retire(omics_internal.placement_of(omics_internal.own_version($1)));

CREATE OR REPLACE FUNCTION omics_internal.send(
    version bigint, first integer, width integer, cells bytea) RETURNS void LANGUAGE sql VOLATILE
RETURN omics_sealed.send(omics_internal.placement_of(omics_internal.own_version($1)), $2, $3, $4);

CREATE OR REPLACE FUNCTION omics_internal.fetch(
    version bigint, first integer, last integer, positions integer[])
RETURNS TABLE ("position" integer, cells bytea) LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT * FROM omics_sealed.fetch(omics_internal.placement_of($1), $2, $3, $4);
END;

CREATE OR REPLACE FUNCTION omics_internal.ask(version bigint, requests bytea[])
RETURNS TABLE (number integer, answer bytea) LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT * FROM omics_sealed.ask(omics_internal.placement_of($1), $2);
END;

CREATE OR REPLACE FUNCTION omics_internal.sweep(dropped bigint[])
RETURNS TABLE (shard text, n_parts integer, error text) LANGUAGE sql VOLATILE
BEGIN ATOMIC
    SELECT * FROM omics_sealed.sweep($1);
END;

-- A version's rows with their cells from the shards; none if it is not distributed.
CREATE OR REPLACE FUNCTION omics_internal.distributed_rows(version bigint)
RETURNS SETOF omics_store.expression
LANGUAGE plpgsql STABLE PARALLEL RESTRICTED ROWS 1 SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    own record;
BEGIN
    SELECT v.n_genes, v.n_samples, v.base, v.filler, b.n_genes AS n_base_genes INTO own
    FROM omics_internal.placement AS p JOIN omics_store.version AS v ON v.id = p.version
         LEFT JOIN omics_store.version AS b ON b.id = v.base
    WHERE p.version = $1 AND p.retired_by IS NULL;
    IF FOUND THEN
        RETURN QUERY
        SELECT e.version, e.position, e.n, e.mean, e.sd, e.min, e.max, e.gene,
               omics_internal.after_base(omics_internal.floats(b.cells), own.filler,
                                         omics_internal.floats(r.cells), own.n_samples)
        FROM omics_internal.fetch($1, 1, own.n_genes, NULL) AS r
             LEFT JOIN (SELECT * FROM omics_internal.fetch(own.base, 1, own.n_base_genes, NULL)
                        WHERE own.base IS NOT NULL) AS b ON b.position = r.position,
             LATERAL (SELECT * FROM omics_store.expression AS x
                      WHERE x.version = $1 AND x.position = r.position OFFSET 0) AS e;
    END IF;
END $$;
