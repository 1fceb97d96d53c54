-- All that omics_user may do. Every install runs this, so one mends a restore with --no-acl.

-- Default privileges would otherwise open these schemas and tables to other roles.
DO $$
DECLARE
    target text;
    role text;
    columns text;
BEGIN
    FOR target, role IN
        SELECT DISTINCT object.name, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
        FROM (SELECT oid, format('SCHEMA %I', nspname), nspacl, nspowner FROM pg_namespace
              UNION ALL
              SELECT relnamespace, format('TABLE %s', oid::regclass), relacl, relowner FROM pg_class
             ) AS object (schema, name, acl, owner), aclexplode(acl)
        WHERE schema::regnamespace::text
                  IN ('omics', 'omics_internal', 'omics_store', 'omics_sealed', 'omics_role')
          AND grantee <> owner
          AND (privilege_type IN ('CREATE', 'TRUNCATE', 'TRIGGER', 'REFERENCES', 'INSERT', 'UPDATE')
               OR object.name = 'SCHEMA omics_sealed')
    LOOP
        EXECUTE format('REVOKE ALL ON %s FROM %s', target, role);
    END LOOP;

    -- A role that could choose an id could claim one that is about to be another's.
    FOR target, columns IN
        SELECT c.oid::regclass, string_agg(quote_ident(attname), ', ')
        FROM pg_class AS c JOIN pg_attribute ON attrelid = c.oid
        WHERE c.relnamespace = 'omics_store'::regnamespace AND c.relrowsecurity
          AND attnum > 0 AND attidentity = '' AND NOT attisdropped
        GROUP BY c.oid
    LOOP
        EXECUTE format('GRANT SELECT, DELETE, INSERT (%2$s), UPDATE (%2$s) ON %1$s TO omics_user',
                       target, columns);
    END LOOP;

    IF EXISTS (SELECT FROM pg_extension WHERE extname = 'pg_cron')
       AND has_schema_privilege(to_regnamespace('cron'), 'USAGE WITH GRANT OPTION') THEN
        GRANT USAGE ON SCHEMA cron TO omics_user;
    END IF;
END $$;

GRANT USAGE ON SCHEMA omics, omics_internal, omics_store TO omics_user;
GRANT SELECT ON ALL TABLES IN SCHEMA omics, omics_internal TO omics_user;
GRANT EXECUTE ON ALL ROUTINES IN SCHEMA omics, omics_internal TO omics_user;
GRANT EXECUTE ON FUNCTION omics_sealed.caller, omics_sealed.memberships TO omics_user;
