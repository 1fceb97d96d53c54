-- Stands in for ../plpython where there is no PL/Python: the driver runs the operations.

CREATE OR REPLACE FUNCTION omics_internal.run(
    function text, arguments jsonb, path text, numbered boolean DEFAULT false)
RETURNS SETOF bytea[] LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM omics_internal.fail(
        '0A000', format('omics.%s cannot run from SQL on this server', function),
        'pgomics was installed without PL/Python, so SQL reads stored data and results only.'
        || format(' The call was omics.%s with %s.', function, arguments),
        'Call it from the pgomics Python driver or command line.');
END $$;

-- Here only another connection can end a run that is overdue: see omics_internal.watch_jobs.
CREATE OR REPLACE FUNCTION omics_internal.set_alarm(deadline float8) RETURNS void
LANGUAGE sql VOLATILE BEGIN ATOMIC END;

-- The binary wire format is a 20-byte header, then each element after its length.
CREATE OR REPLACE FUNCTION omics_internal.pack(anyarray) RETURNS bytea
LANGUAGE sql STABLE STRICT PARALLEL SAFE
AS 'SELECT pg_catalog.substr(pg_catalog.array_send($1), 21)';

-- Shards need a superuser, so no dataset here has any.
CREATE OR REPLACE FUNCTION omics_internal.distributed_rows(version bigint)
RETURNS SETOF omics_store.expression LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT * FROM omics_store.expression WHERE false;
END;
