-- What only a superuser can install: the way into Python, and arrays as raw memory.

-- Every install replaces this function, which empties its SD: an open connection then loads the
-- new release.
CREATE OR REPLACE FUNCTION omics_internal.load_code() RETURNS void
LANGUAGE plpython3u STABLE SET search_path = pg_catalog, pg_temp AS $$
if not SD:
    bootstrap = {}
    exec(plpy.execute("""SELECT files ->> 'bootstrap.py' AS source FROM omics_internal.package
                         WHERE name = 'pgomics.backend'""")[0]["source"], bootstrap)
    bootstrap["load_release"]()
    SD["loaded"] = True
$$;

CREATE OR REPLACE FUNCTION omics_internal.python(
    function text, arguments jsonb, path text, numbered boolean)
RETURNS SETOF bytea[] LANGUAGE plpython3u STABLE COST 1000000 ROWS 100
SET search_path = pg_catalog, pg_temp SET jit = off SET extra_float_digits = 3
SET row_security = on  -- A restore turns it off, and then fills its users' materialized views.
AS $$
plpy.execute("SELECT omics_internal.load_code()")
from pgomics.backend.entry import Call
return Call(function, arguments, path, numbered)
$$;

-- Importing a kernel compiles it into the server's cache.
CREATE OR REPLACE FUNCTION omics_internal.compile(module text) RETURNS void
LANGUAGE plpython3u STABLE SET search_path = pg_catalog, pg_temp AS $$
plpy.execute("SELECT omics_internal.load_code()")
from pgomics.backend.entry import compile_kernel
compile_kernel(module)
$$;

CREATE OR REPLACE FUNCTION omics_internal.set_alarm(deadline float8) RETURNS void
LANGUAGE plpython3u VOLATILE SET search_path = pg_catalog, pg_temp AS $$
plpy.execute("SELECT omics_internal.load_code()")
from pgomics.backend.alarm import set_alarm
set_alarm(deadline)
$$;

-- A STABLE function may not write and keeps its snapshot. An operation steps into the first of
-- these to write, and from there into the second to read in a new snapshot.
CREATE OR REPLACE FUNCTION omics_internal.write() RETURNS void LANGUAGE plpython3u VOLATILE AS $$
from pgomics.backend.database import run_pending
run_pending()
$$;
CREATE OR REPLACE FUNCTION omics_internal.read() RETURNS void LANGUAGE plpython3u STABLE AS $$
from pgomics.backend.database import run_pending
run_pending()
$$;

-- PL/Python drops the detail and hint of an iterator's error, so an expected error comes as a last
-- batch: NULL, then its SQLSTATE, message, detail and hint.
CREATE OR REPLACE FUNCTION omics_internal.unless_failed(batch bytea[]) RETURNS bytea[]
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    never boolean;  -- PERFORM would quote its statement in the error's context.
BEGIN
    IF batch[1] IS NULL THEN
        never := omics_internal.fail(convert_from(batch[2], 'UTF8'), convert_from(batch[3], 'UTF8'),
                                     convert_from(batch[4], 'UTF8'), convert_from(batch[5], 'UTF8'));
    END IF;
    RETURN batch;
END $$;

-- Inlined, this makes each batch when the caller's query asks for it.
CREATE OR REPLACE FUNCTION omics_internal.run(
    function text, arguments jsonb, path text, numbered boolean DEFAULT false)
RETURNS SETOF bytea[] LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT omics_internal.unless_failed(omics_internal.python(function, arguments, path, numbered));
END;

-- A one-dimensional array without NULLs is a 20-byte header, then its elements.
DO $do$
DECLARE
    element regtype;
    decoder name;
    width integer;
BEGIN
    FOR element, decoder, width IN VALUES
        ('integer'::regtype, 'integers', 4), ('bigint', 'bigints', 8), ('float8', 'floats', 8)
    LOOP
        EXECUTE format($$
            CREATE OR REPLACE FUNCTION omics_sealed.memory(%1$s[], integer) RETURNS bytea
            LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE AS 'bytea_substr_no_len';

            CREATE OR REPLACE FUNCTION omics_internal.pack(%1$s[]) RETURNS bytea
            LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
            RETURN omics_sealed.memory($1, 21);

            -- This trusts its header, and a false one crashes the server. Only the wrapper below,
            -- which builds the header from the payload's length, may call it.
            CREATE OR REPLACE FUNCTION omics_sealed.%2$I(bytea) RETURNS %1$s[]
            LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE AS 'byteasend';
            REVOKE ALL ON FUNCTION omics_sealed.%2$I FROM PUBLIC;

            CREATE OR REPLACE FUNCTION omics_internal.%2$I(payload bytea) RETURNS %1$s[]
            LANGUAGE sql STABLE STRICT PARALLEL SAFE SECURITY DEFINER
            SET search_path = pg_catalog, pg_temp
            RETURN CASE
                WHEN length(payload) = 0 THEN '{}'
                WHEN mod(length(payload), %4$s) = 0 THEN omics_sealed.%2$I(
                    -- Dimensions, offset of the data, element type, length, lower bound.
                    omics_internal.pack(ARRAY[1, 0, %3$s, length(payload) / %4$s, 1]) || payload)
            END;
            $$, element, decoder, element::oid, width);
    END LOOP;

    IF omics_internal.floats(omics_internal.pack('{1.5, -2}'::float8[])) <> '{1.5, -2}'
       OR length(omics_internal.pack('{1, 2, 3}'::integer[])) <> 12 THEN
        RAISE 'this server lays out arrays in a way that pgomics does not know';
    END IF;
END $do$;
