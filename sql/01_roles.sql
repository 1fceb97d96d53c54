-- Keeps the names in `owner` and `readers` with the roles that they stand for.

-- Puts one name in the place of another, in every table that has such a column.
CREATE OR REPLACE PROCEDURE omics_sealed.relabel(old name, new name, with_grants boolean)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    target regclass;
    field name;
BEGIN
    FOR target, field IN
        SELECT c.oid, a.attname FROM pg_class AS c JOIN pg_attribute AS a ON a.attrelid = c.oid
        WHERE c.relnamespace = 'omics_store'::regnamespace AND c.relkind = 'r'
          AND (a.attname = 'owner' OR a.attname = 'readers' AND with_grants)
    LOOP
        EXECUTE format(CASE field
            WHEN 'owner' THEN 'UPDATE %s SET owner = $2 WHERE owner = $1'
            ELSE 'UPDATE %s SET readers = array_replace(readers, $1, $2) WHERE $1 = ANY (readers)'
        END, target) USING old, new;
    END LOOP;
    UPDATE omics_store.dataset SET source = source || jsonb_build_object('owner', new)
    WHERE source ->> 'owner' = old;
END $$;

CREATE OR REPLACE FUNCTION omics_sealed.former(role name) RETURNS name LANGUAGE sql VOLATILE
RETURN format('%s (former, %s)', left(role, 10), left(gen_random_uuid()::text, 8));

-- Ties a role's present name to it. Rows under its earlier name follow it; those that another role
-- left under this name are set aside. Whoever calls this, no role gains or loses any access.
CREATE OR REPLACE FUNCTION omics_internal.enrol(role name) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    id CONSTANT oid := quote_ident(role)::regrole;
    earlier name;
    holder name;
BEGIN
    SELECT max(c.relname::text) FILTER (WHERE p.polroles[1] = id),
           max(c.relname::text) FILTER (WHERE c.relname = role)
    INTO earlier, holder
    FROM pg_class AS c LEFT JOIN pg_policy AS p ON p.polrelid = c.oid
    WHERE c.relnamespace = 'omics_role'::regnamespace;
    IF earlier = role THEN
        RETURN;
    END IF;
    IF holder IS NOT NULL THEN
        holder := omics_sealed.former(holder);
        EXECUTE format('ALTER TABLE omics_role.%I RENAME TO %I', role, holder);
        CALL omics_sealed.relabel(role, holder, true);
    END IF;
    IF earlier IS NULL THEN
        EXECUTE format('CREATE TABLE omics_role.%1$I ();
                        CREATE POLICY pgomics ON omics_role.%1$I TO %1$I', role);
    ELSE
        EXECUTE format('ALTER TABLE omics_role.%I RENAME TO %I', earlier, role);
        CALL omics_sealed.relabel(earlier, role, true);
    END IF;
EXCEPTION WHEN unique_violation OR duplicate_table OR duplicate_object OR undefined_table THEN
    -- Another transaction was first. Only a new snapshot shows what it did.
    IF current_setting('transaction_isolation') <> 'read committed' OR NOT EXISTS (
        SELECT FROM pg_policy
        WHERE polrelid = to_regclass(format('omics_role.%I', role)) AND polroles[1] = id)
    THEN
        RAISE serialization_failure USING MESSAGE = SQLERRM, HINT = 'Run the call again.';
    END IF;
END $$;

-- A renamed role reads its rows at once, and this lets it change them.
CREATE OR REPLACE FUNCTION omics_internal.follow_rename() RETURNS void LANGUAGE sql VOLATILE
BEGIN ATOMIC
    SELECT omics_internal.enrol(current_user)
    WHERE omics_sealed.caller() <> current_user
      AND NOT current_setting('transaction_read_only')::boolean;
END;

CREATE OR REPLACE PROCEDURE omics.reassign_owned(old_owner text, new_owner text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    in_transit name;
BEGIN
    IF NOT has_schema_privilege('omics_sealed', 'USAGE') THEN
        RAISE insufficient_privilege
            USING MESSAGE = 'only the role that installed pgomics, or a superuser, can reassign';
    ELSIF to_regclass(format('omics_role.%I', old_owner)) IS NULL THEN
        RAISE undefined_object USING MESSAGE = format('"%s" owns nothing here', old_owner),
            HINT = 'Name it as the column owner of omics.datasets does.';
    END IF;
    -- The two names may be the same, for a role that was dropped and created again.
    in_transit := omics_sealed.former(old_owner::name);
    CALL omics_sealed.relabel(old_owner::name, in_transit, false);
    PERFORM omics_internal.enrol(new_owner);
    -- A job would run with the rights of a role that has not seen its query.
    UPDATE omics_store.job SET paused = true WHERE owner = in_transit;
    CALL omics_sealed.relabel(in_transit, new_owner::name, false);
END $$;
COMMENT ON PROCEDURE omics.reassign_owned IS
'For an administrator: give all that one role owns in pgomics to another. Its jobs are paused.';
