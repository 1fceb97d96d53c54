-- What the other files build on. Files run in the order of their names.

CREATE OR REPLACE FUNCTION omics_internal.fail(code text, message text, detail text, hint text)
RETURNS boolean LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    -- RAISE refuses a NULL option, and prints an empty one.
    IF detail <> '' AND hint <> '' THEN
        RAISE USING ERRCODE = code, MESSAGE = message, DETAIL = detail, HINT = hint;
    ELSIF detail <> '' THEN
        RAISE USING ERRCODE = code, MESSAGE = message, DETAIL = detail;
    ELSIF hint <> '' THEN
        RAISE USING ERRCODE = code, MESSAGE = message, HINT = hint;
    END IF;
    RAISE USING ERRCODE = code, MESSAGE = message;
END $$;

-- UTF-8 text: a separator, a marker for NULL, then one or more values between separators.
CREATE OR REPLACE FUNCTION omics_internal.texts(payload bytea) RETURNS text[]
LANGUAGE sql STABLE PARALLEL SAFE
RETURN CASE length(payload)
    WHEN 0 THEN '{}'
    WHEN 2 THEN '{""}'
    ELSE string_to_array(convert_from(substr(payload, 3), 'UTF8'),
                         chr(get_byte(payload, 0)), chr(get_byte(payload, 1)))
END;

CREATE OR REPLACE FUNCTION omics_internal.caller() RETURNS name
LANGUAGE sql STABLE PARALLEL SAFE RETURN omics_sealed.caller();

-- The id of what a name means to the caller: their own, else the only one shared with them.
-- `kind` is a table of omics_store with id, owner and name; row security hides the forbidden.
CREATE OR REPLACE FUNCTION omics_internal.find(kind text, name text, owner text) RETURNS bigint
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    noun CONSTANT text := replace(kind, '_', ' ');
    ids bigint[];
    owners text[];
    known text;
BEGIN
    EXECUTE format('SELECT array_agg(id ORDER BY owner), array_agg(owner::text ORDER BY owner)
                    FROM omics_store.%I WHERE name = $1 AND owner = coalesce($2, owner)', kind)
        INTO ids, owners USING name, owner;
    IF cardinality(ids) = 1 THEN
        RETURN ids[1];
    ELSIF omics_internal.caller()::text = ANY (owners) THEN
        RETURN ids[array_position(owners, omics_internal.caller()::text)];
    ELSIF cardinality(ids) > 1 THEN
        RETURN omics_internal.fail(
            '22023', format('%s name "%s" is ambiguous', noun, name),
            format('Its owners are %s.', array_to_string(owners, ', ')),
            format('Pass owner => %L, for instance.', owners[1]))::integer;
    END IF;
    -- The names that have most of its runs of three letters.
    EXECUTE format($q$SELECT string_agg('"' || name || '"', ', ') FROM (
                          SELECT name FROM omics_store.%I GROUP BY name
                          ORDER BY lower(name) = lower($1) DESC,
                              (SELECT count(*) FROM generate_series(1, least(length($1) - 2, 40)) i
                               WHERE strpos(lower(name), substr(lower($1), i, 3)) > 0) DESC,
                              max(id) DESC
                          LIMIT 5) AS few$q$,
                   kind)
        INTO known USING name;
    -- PERFORM would quote its statement in the error's context.
    RETURN omics_internal.fail(
        '42704', format('%s "%s" does not exist', noun, coalesce(name, 'NULL')), NULL,
        'Names that you can use include ' || known || '.')::integer;
END $$;
