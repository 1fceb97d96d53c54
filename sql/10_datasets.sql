-- Making, refreshing, sharing and reading datasets.

CREATE OR REPLACE FUNCTION omics.create_dataset(
    name text, source regclass, gene_column text DEFAULT 'gene',
    sample_column text DEFAULT 'sample', value_column text DEFAULT 'value',
    replace boolean DEFAULT false, absent text DEFAULT 'missing', duplicates text DEFAULT 'error',
    distribute boolean DEFAULT false)
RETURNS TABLE (name text, n_genes integer, n_samples integer, n_missing bigint)
LANGUAGE sql VOLATILE AS 'operation datasets.create_dataset';
COMMENT ON FUNCTION omics.create_dataset IS
'Pivot a table or view with a row per cell into a dataset.
absent: missing or zero. duplicates: error, mean, median, max or sum.';

CREATE OR REPLACE FUNCTION omics.refresh_dataset(
    name text, upstream boolean DEFAULT true, max_loss float8 DEFAULT 1)
RETURNS TABLE (
    name text, changed boolean, n_genes integer, n_samples integer, genes_added integer,
    genes_removed integer, samples_added integer, samples_removed integer, cells_changed bigint)
LANGUAGE sql VOLATILE AS 'operation refresh.refresh_dataset';
COMMENT ON FUNCTION omics.refresh_dataset IS
'Rebuild a dataset from its source with the same options, and report what changed.
Annotations and grants stay. With upstream, the datasets that it derives from are rebuilt first.
It fails if a source table has lost more than the share max_loss of its cells.';

CREATE OR REPLACE FUNCTION omics.add_samples(
    dataset text, source regclass DEFAULT NULL, from_dataset text DEFAULT NULL)
RETURNS TABLE (
    name text, n_genes integer, n_samples integer, genes_added integer, samples_added integer)
LANGUAGE sql VOLATILE AS 'operation extension.add_samples';
COMMENT ON FUNCTION omics.add_samples IS
'Append the samples of a table or of another dataset; by default those new in its own source table.
The samples that it has are not read from the table again.';

CREATE OR REPLACE FUNCTION omics.drop_dataset(
    name text, if_exists boolean DEFAULT false, owner text DEFAULT NULL)
RETURNS void
LANGUAGE sql VOLATILE AS 'operation datasets.drop_dataset';
COMMENT ON FUNCTION omics.drop_dataset IS 'Delete a dataset with its annotations and bitmaps.';

CREATE OR REPLACE FUNCTION omics.grant_dataset(name text, role text)
RETURNS void
LANGUAGE sql VOLATILE AS 'operation sharing.grant_dataset';
COMMENT ON FUNCTION omics.grant_dataset IS 'Let a role and its members read and analyse a dataset.';

CREATE OR REPLACE FUNCTION omics.revoke_dataset(name text, role text)
RETURNS void
LANGUAGE sql VOLATILE AS 'operation sharing.revoke_dataset';
COMMENT ON FUNCTION omics.revoke_dataset IS 'Take back what omics.grant_dataset gave.';

-- NULL if the version is not distributed.
CREATE OR REPLACE FUNCTION omics_internal.shard_names(version bigint) RETURNS text[]
LANGUAGE sql STABLE PARALLEL SAFE
RETURN (SELECT array_agg(s.name ORDER BY s.id)
        FROM omics_internal.placement AS p JOIN omics_internal.shard AS s ON s.id = ANY (p.shards)
        WHERE p.version = $1 AND p.retired_by IS NULL);

CREATE OR REPLACE VIEW omics.datasets WITH (security_invoker) AS
SELECT d.name, v.n_genes, v.n_samples, v.n_missing,
       -- No logarithm of a measured expression reaches 50, and no count is negative.
       CASE WHEN v.minimum >= 0 AND v.all_integers THEN 'counts'
            WHEN greatest(v.maximum, -v.minimum) > 50 THEN 'linear'
            WHEN v.maximum IS NOT NULL THEN 'log' END AS looks_like,
       v.minimum, v.maximum, d.owner::text, d.readers::text[] AS shared_with,
       d.source ->> 'label' AS source, jsonb_strip_nulls(d.source -> 'options') AS options,
       -- A derived dataset whose parent has changed since, or is gone.
       d.source ->> 'kind' = 'derived' AND NOT EXISTS (
           SELECT FROM omics_store.dataset AS parent
           WHERE parent.name = d.source ->> 'label'
             AND to_jsonb(parent.version) = d.source -> 'version') AS stale,
       d.version, d.created_at, v.created_at AS refreshed_at,
       omics_internal.shard_names(v.id) AS shards
FROM omics_store.dataset AS d JOIN omics_store.version AS v ON v.id = d.version;
COMMENT ON VIEW omics.datasets IS 'The datasets that you own or that are shared with you.';

CREATE OR REPLACE FUNCTION omics_internal.version_of(dataset text, owner text) RETURNS bigint
LANGUAGE sql STABLE PARALLEL SAFE
RETURN (SELECT d.version FROM omics_store.dataset AS d
        WHERE d.id = (SELECT omics_internal.find('dataset', $1, $2)));

-- All of a gene's cells, from those of its version's base (NULL if it has none there) and its own.
CREATE OR REPLACE FUNCTION omics_internal.after_base(
    base float8[], filler float8, own float8[], n_samples integer) RETURNS float8[]
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN coalesce(base, array_fill(filler, ARRAY[n_samples - cardinality(own)])) || own;

-- A version's rows with all their cells, in order; none if it is distributed.
CREATE OR REPLACE FUNCTION omics_internal.local_rows(version bigint)
RETURNS SETOF omics_store.expression LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    -- A join with the version would have to sort the rows.
    WITH v AS MATERIALIZED (
        SELECT base, filler, n_samples FROM omics_store.version WHERE id = (SELECT $1))
    SELECT e.version, e.position, e.n, e.mean, e.sd, e.min, e.max, e.gene,
           CASE WHEN (SELECT base FROM v) IS NULL THEN e.expression ELSE omics_internal.after_base(
               (SELECT b.expression FROM omics_store.expression AS b
                WHERE b.version = (SELECT base FROM v) AND b.position = e.position),
               (SELECT filler FROM v), e.expression, (SELECT n_samples FROM v)) END
    FROM omics_store.expression AS e
    WHERE e.version = (SELECT $1) AND e.expression IS NOT NULL
    ORDER BY e.position;
END;

-- The readers below name the version twice. The subquery is evaluated once, not for each row; the
-- bare call raises for an unknown dataset even where the plan finds no row to compare.

CREATE OR REPLACE FUNCTION omics_internal.gene_rows(dataset text, owner text)
RETURNS TABLE (gene text, cells float8[])
LANGUAGE sql STABLE PARALLEL RESTRICTED
BEGIN ATOMIC
    -- One of the two has no rows. Ordering each on its own lets the first follow the index.
    SELECT e.gene, e.expression
    FROM omics_internal.local_rows(omics_internal.version_of($1, $2)) AS e
    UNION ALL
    (SELECT e.gene, e.expression
     FROM omics_internal.distributed_rows(omics_internal.version_of($1, $2)) AS e
     ORDER BY e.position);
END;

CREATE OR REPLACE FUNCTION omics.matrix(dataset text, owner text DEFAULT NULL)
RETURNS TABLE (gene text, expression float8[]) LANGUAGE sql STABLE PARALLEL RESTRICTED
BEGIN ATOMIC
    SELECT e.gene, array_replace(e.cells, 'NaN', NULL)
    FROM omics_internal.gene_rows($1, $2) AS e;
END;
COMMENT ON FUNCTION omics.matrix IS
'The I-Horizontal form: a row per gene, its values in the order of omics.samples.';

CREATE OR REPLACE FUNCTION omics.cells(dataset text, owner text DEFAULT NULL)
RETURNS TABLE (gene text, sample text, value float8) LANGUAGE sql STABLE PARALLEL RESTRICTED
BEGIN ATOMIC
    SELECT e.gene,
           -- The slice is a copy in memory; the column itself would be fetched for each gene.
           unnest((SELECT v.samples[:] FROM omics_store.version AS v
                   WHERE v.id = (SELECT omics_internal.version_of($1, $2)))),
           unnest(array_replace(e.cells, 'NaN', NULL))
    FROM omics_internal.gene_rows($1, $2) AS e;
END;
COMMENT ON FUNCTION omics.cells IS 'The vertical form: a row per cell, NULL where it is missing.';

-- One object from name to annotations. A look-up in it is fast under any plan, where a join would
-- be quadratic if the planner took a new version for a single row.
CREATE OR REPLACE FUNCTION omics_internal.annotations_by_name(dataset text, owner text, axis text)
RETURNS jsonb LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT jsonb_object_agg(named.key, named.annotations)
    FROM (SELECT cell.key, jsonb_object_agg(a.name, CASE a.type
                     WHEN 'numeric' THEN to_jsonb(cell.value::numeric)
                     ELSE to_jsonb(cell.value) END) AS annotations
          FROM omics_store.annotation AS a, jsonb_each_text(a.by_name) AS cell
          WHERE a.dataset = (SELECT omics_internal.find('dataset', $1, $2)) AND a.axis = $3
          GROUP BY cell.key) AS named;
END;

CREATE OR REPLACE FUNCTION omics.genes(dataset text, owner text DEFAULT NULL)
RETURNS TABLE ("position" integer, gene text, n integer, mean float8, sd float8, min float8,
               max float8, annotations jsonb)
LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT e.position, e.gene, e.n, nullif(e.mean, 'NaN'), nullif(e.sd, 'NaN'),
           nullif(e.min, 'NaN'), nullif(e.max, 'NaN'),
           coalesce((SELECT omics_internal.annotations_by_name($1, $2, 'genes')) -> e.gene,
                    '{}')
    FROM omics_store.expression AS e
    WHERE e.version = (SELECT omics_internal.version_of($1, $2))
      AND omics_internal.version_of($1, $2) IS NOT NULL
    ORDER BY e.position;
END;
COMMENT ON FUNCTION omics.genes IS 'Each gene with the statistics of its observed cells.';

CREATE OR REPLACE FUNCTION omics.samples(dataset text, owner text DEFAULT NULL)
RETURNS TABLE ("position" integer, sample text, n integer, mean float8, sd float8, min float8,
               max float8, annotations jsonb)
LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT s.position, s.sample, s.n, nullif(s.mean, 'NaN'), nullif(s.sd, 'NaN'),
           nullif(s.min, 'NaN'), nullif(s.max, 'NaN'),
           coalesce((SELECT omics_internal.annotations_by_name($1, $2, 'samples')) -> s.sample,
                    '{}')
    FROM omics_store.sample AS s
    WHERE s.version = (SELECT omics_internal.version_of($1, $2))
      AND omics_internal.version_of($1, $2) IS NOT NULL
    ORDER BY s.position;
END;
COMMENT ON FUNCTION omics.samples IS 'Each sample with the statistics of its observed cells.';
