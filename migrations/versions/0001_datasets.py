"""Datasets, their versions and annotations, and the row security that all tables share."""

from alembic import op

revision = "0001"
down_revision = None

IDENTITY = """
-- Rows name their owner in text, since a regrole fails a restore where its role is missing. But a
-- name can pass to another role. So each name in use has an empty table here, whose one policy
-- names the role: PostgreSQL keeps that link through a rename and a dump, and cuts it on a drop.
CREATE SCHEMA omics_role;

-- The name that the caller's rows are under; NULL if there is none yet.
CREATE FUNCTION omics_sealed.caller() RETURNS name
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (SELECT c.relname FROM pg_policy AS p JOIN pg_class AS c ON c.oid = p.polrelid
            WHERE c.relnamespace = 'omics_role'::regnamespace
              AND p.polroles[1] = quote_ident(current_user)::regrole);
END $$;

-- The names of the roles whose rights the caller has.
CREATE FUNCTION omics_sealed.memberships() RETURNS name[]
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN ARRAY(SELECT c.relname FROM pg_policy AS p JOIN pg_class AS c ON c.oid = p.polrelid
                 WHERE c.relnamespace = 'omics_role'::regnamespace
                   AND p.polroles <> '{0}' AND pg_has_role(p.polroles[1], 'USAGE'));
END $$;
"""

ROW_SECURITY = """
CREATE PROCEDURE omics_sealed.protect(target regclass, readable text, writable text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    private name;
BEGIN
    -- Row estimates would give away the values in the planner's statistics. It needs only keys.
    FOR private IN
        SELECT attname FROM pg_attribute WHERE attrelid = target AND attnum > 0 AND NOT (
            atttypid IN ('integer'::regtype, 'bigint'::regtype)
            AND attnum IN (SELECT unnest(indkey) FROM pg_index WHERE indrelid = target))
    LOOP
        EXECUTE format('ALTER TABLE %s ALTER %I SET STATISTICS 0', target, private);
    END LOOP;
    EXECUTE format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY', target);
    EXECUTE format('CREATE POLICY reading ON %s FOR SELECT USING (%s)', target, readable);
    EXECUTE format('CREATE POLICY adding ON %s FOR INSERT WITH CHECK (%s)', target, writable);
    EXECUTE format('CREATE POLICY changing ON %s FOR UPDATE USING (%s)', target, writable);
    EXECUTE format('CREATE POLICY deleting ON %s FOR DELETE USING (%s)', target, writable);
END $$;

CREATE FUNCTION omics_sealed.delete_children() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    EXECUTE format('DELETE FROM %s WHERE %I = $1', TG_ARGV[0], TG_ARGV[1]) USING OLD.id;
    RETURN NULL;
END $$;
REVOKE ALL ON FUNCTION omics_sealed.delete_children FROM PUBLIC;

-- Makes a child's rows as visible as their parent, writable by its owner, and deleted with it.
-- A foreign key would cost a query for each row inserted.
CREATE PROCEDURE omics_sealed.attach(child regclass, key name, parent regclass)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    CALL omics_sealed.protect(
        child,
        format('%I = ANY (ARRAY(SELECT p.id FROM %s AS p))', key, parent),
        format('%I = ANY (ARRAY(SELECT p.id FROM %s AS p
                                WHERE p.owner = (SELECT omics_sealed.caller())))', key, parent));
    EXECUTE format('CREATE TRIGGER %I AFTER DELETE ON %s FOR EACH ROW
                    EXECUTE FUNCTION omics_sealed.delete_children(%L, %L)',
                   'delete ' || child, parent, child, key);
END $$;
"""

INSTALLATION = """
CREATE TABLE omics_internal.installation (
    release  text NOT NULL,
    digest   text NOT NULL,
    plpython boolean NOT NULL
);
CREATE TABLE omics_internal.package (
    name   text PRIMARY KEY,
    digest text NOT NULL,
    files  jsonb NOT NULL
);
CREATE TABLE omics_internal.operation (
    function text PRIMARY KEY,
    target   text NOT NULL,
    columns  jsonb NOT NULL
);

-- These decide what code a backend runs. Row security keeps even pg_write_all_data out.
ALTER TABLE omics_internal.package ENABLE ROW LEVEL SECURITY;
ALTER TABLE omics_internal.operation ENABLE ROW LEVEL SECURITY;
CREATE POLICY reading ON omics_internal.package FOR SELECT USING (true);
CREATE POLICY reading ON omics_internal.operation FOR SELECT USING (true);
"""

DATASETS = """
-- The source table is kept by name: a dangling regclass fails a restore.
CREATE TABLE omics_store.dataset (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    owner      name NOT NULL DEFAULT current_user,
    name       text NOT NULL,
    readers    name[] NOT NULL DEFAULT '{}',
    version    bigint,
    source     jsonb NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (name, owner)
);
CALL omics_sealed.protect(
    'omics_store.dataset',
    $$owner = (SELECT omics_sealed.caller())
      OR readers && (SELECT omics_sealed.memberships())$$,
    'owner = (SELECT omics_sealed.caller())');

-- A version with a `base` holds the cells of its last samples only. Those of the first are the
-- base's, or `filler` for the genes that came after it. A base has no base of its own.
CREATE TABLE omics_store.version (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    dataset      bigint NOT NULL REFERENCES omics_store.dataset ON DELETE CASCADE,
    owner        name NOT NULL,
    n_genes      integer NOT NULL DEFAULT 0,
    n_samples    integer NOT NULL DEFAULT 0,
    n_missing    bigint NOT NULL DEFAULT 0,
    minimum      float8,
    maximum      float8,
    all_integers boolean,
    genes        text[],
    samples      text[],
    recipe       text,  -- JSON that only Python reads. As jsonb it would take far more memory.
    base         bigint,
    filler       float8,
    created_at   timestamptz NOT NULL DEFAULT now(),
    UNIQUE (dataset, id),
    FOREIGN KEY (dataset, base) REFERENCES omics_store.version (dataset, id)
);
ALTER TABLE omics_store.version
    ALTER genes SET STORAGE EXTERNAL,
    ALTER samples SET STORAGE EXTERNAL,
    ALTER recipe SET STORAGE EXTERNAL;
CALL omics_sealed.protect(
    'omics_store.version',
    'dataset = ANY (ARRAY(SELECT d.id FROM omics_store.dataset AS d))',
    $$(dataset, owner) IN (SELECT d.id, d.owner FROM omics_store.dataset AS d)
      AND owner = (SELECT omics_sealed.caller())$$);

-- The I-Horizontal form. NaN marks a missing cell, and a statistic that is undefined.
CREATE TABLE omics_store.expression (
    version    bigint NOT NULL,
    position   integer NOT NULL,
    n          integer NOT NULL,
    mean       float8 NOT NULL,
    sd         float8 NOT NULL,
    min        float8 NOT NULL,
    max        float8 NOT NULL,
    gene       text NOT NULL,
    expression float8[] NOT NULL,
    PRIMARY KEY (version, position)
) WITH (toast_tuple_target = 8160);
ALTER TABLE omics_store.expression
    ALTER expression SET STORAGE EXTERNAL;
-- Partial, so that a read by position never picks it for a version that has no statistics yet.
CREATE INDEX expression_by_gene ON omics_store.expression (version, gene) WHERE gene IS NOT NULL;
CALL omics_sealed.attach('omics_store.expression', 'version', 'omics_store.version');

CREATE TABLE omics_store.sample (
    version  bigint NOT NULL,
    position integer NOT NULL,
    n        integer NOT NULL,
    mean     float8 NOT NULL,
    sd       float8 NOT NULL,
    min      float8 NOT NULL,
    max      float8 NOT NULL,
    sample   text NOT NULL,
    PRIMARY KEY (version, position)
);
CALL omics_sealed.attach('omics_store.sample', 'version', 'omics_store.version');

-- The statistics above again, as n, mean, sd, min and max of one gene or sample after another from
-- `position` on. Reading them from the rows would take a fifth of a PCA's time.
CREATE TABLE omics_store.packed_statistics (
    version  bigint NOT NULL,
    axis     text NOT NULL,
    position integer NOT NULL,
    packed   float8[] NOT NULL,
    PRIMARY KEY (version, axis, position)
);
ALTER TABLE omics_store.packed_statistics ALTER packed SET STORAGE EXTERNAL;
CALL omics_sealed.attach('omics_store.packed_statistics', 'version', 'omics_store.version');

-- A row per annotation. Its values are text as given, by gene or sample name, so they outlive a
-- version and a change of type loses nothing.
CREATE TABLE omics_store.annotation (
    dataset  bigint NOT NULL,
    axis     text NOT NULL CHECK (axis IN ('genes', 'samples')),
    name     text NOT NULL,
    position integer NOT NULL,
    type     text NOT NULL CHECK (type IN ('numeric', 'categorical')),
    declared boolean NOT NULL,
    by_name  jsonb NOT NULL,
    PRIMARY KEY (dataset, axis, name)
);
ALTER TABLE omics_store.annotation ALTER by_name SET STORAGE EXTERNAL;
CALL omics_sealed.attach('omics_store.annotation', 'dataset', 'omics_store.dataset');
"""


def upgrade() -> None:
    for script in (IDENTITY, ROW_SECURITY, INSTALLATION, DATASETS):
        op.get_bind().exec_driver_sql(script)
