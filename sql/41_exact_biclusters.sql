-- Every perfect bicluster of a pattern.

CREATE OR REPLACE FUNCTION omics.all_biclusters(
    dataset text, pattern text, min_genes integer DEFAULT 2, min_samples integer DEFAULT 2,
    levels integer DEFAULT NULL, width float8 DEFAULT NULL, scope text DEFAULT 'matrix',
    missing text DEFAULT 'skip', search text DEFAULT 'complete',
    max_results bigint DEFAULT 5000000, quantiles integer DEFAULT NULL,
    discrete boolean DEFAULT false, max_residue float8 DEFAULT NULL,
    with_genes text[] DEFAULT NULL, with_samples text[] DEFAULT NULL, engine text DEFAULT 'auto',
    approach integer DEFAULT 3, reference_genes text[] DEFAULT NULL,
    reference_samples text[] DEFAULT NULL, owner text DEFAULT NULL)
RETURNS TABLE (id integer, n_genes integer, n_samples integer, residue float8, genes text[],
               samples text[])
LANGUAGE sql STABLE AS 'operation exact_biclusters.searches.AllBiclusters';
COMMENT ON FUNCTION omics.all_biclusters IS
'Each maximal bicluster of the quantized matrix, once, largest first. Fails past max_results.
pattern: constant, constant_rows, constant_columns, additive, multiplicative, coherent_evolution.
search: complete, or principal for the paper''s Algorithms 2 to 4. engine: auto, kernel or sql.';

CREATE OR REPLACE FUNCTION omics.count_biclusters(
    dataset text, pattern text, min_genes integer DEFAULT 2, min_samples integer DEFAULT 2,
    levels integer DEFAULT NULL, width float8 DEFAULT NULL, scope text DEFAULT 'matrix',
    missing text DEFAULT 'skip', search text DEFAULT 'complete',
    max_results bigint DEFAULT 100000000, quantiles integer DEFAULT NULL,
    discrete boolean DEFAULT false, max_residue float8 DEFAULT NULL,
    with_genes text[] DEFAULT NULL, with_samples text[] DEFAULT NULL, engine text DEFAULT 'auto',
    approach integer DEFAULT 3, reference_genes text[] DEFAULT NULL,
    reference_samples text[] DEFAULT NULL, owner text DEFAULT NULL)
RETURNS bigint
LANGUAGE sql STABLE AS 'operation exact_biclusters.searches.CountBiclusters';
COMMENT ON FUNCTION omics.count_biclusters IS
'How many rows omics.all_biclusters would give, without listing them.';

CREATE OR REPLACE FUNCTION omics.stable_biclusters(
    dataset text, pattern text, min_genes integer DEFAULT 2, min_samples integer DEFAULT 2,
    levels integer DEFAULT NULL, width float8 DEFAULT NULL, scope text DEFAULT 'matrix',
    missing text DEFAULT 'skip', spread float8 DEFAULT 0.1, steps integer DEFAULT 2,
    min_stability float8 DEFAULT 0, max_results bigint DEFAULT 5000000,
    max_residue float8 DEFAULT NULL, owner text DEFAULT NULL)
RETURNS TABLE (id integer, n_genes integer, n_samples integer, residue float8, genes text[],
               samples text[], stability float8, n_genes_found integer)
LANGUAGE sql STABLE AS 'operation exact_biclusters.searches.StableBiclusters';
COMMENT ON FUNCTION omics.stable_biclusters IS
'The biclusters that persist at `steps` widths on each side of the given one, out to `spread` of
it, with the genes that stay at every width. stability is the share of the genes that stay.';

CREATE OR REPLACE FUNCTION omics.bicluster_sql(
    dataset text, pattern text, min_genes integer DEFAULT 2, min_samples integer DEFAULT 2,
    levels integer DEFAULT NULL, width float8 DEFAULT NULL, scope text DEFAULT 'matrix',
    missing text DEFAULT 'skip', search text DEFAULT 'complete', approach integer DEFAULT 3,
    owner text DEFAULT NULL)
RETURNS text
LANGUAGE sql STABLE AS 'operation exact_biclusters.searches.BiclusterSql';
COMMENT ON FUNCTION omics.bicluster_sql IS
'The first statement of the sql engine. Any others differ only in their reference gene or sample.';

CREATE OR REPLACE FUNCTION omics.mean_squared_residue(
    dataset text, genes text[], samples text[], missing text DEFAULT 'skip',
    owner text DEFAULT NULL)
RETURNS float8
LANGUAGE sql STABLE AS 'operation exact_biclusters.cells.mean_squared_residue';
COMMENT ON FUNCTION omics.mean_squared_residue IS
'How far these genes and samples are from an additive pattern; 0 is perfect. missing: skip or zero.';

CREATE OR REPLACE FUNCTION omics.bicluster_cells(
    dataset text, genes text[], samples text[], missing text DEFAULT 'skip',
    owner text DEFAULT NULL)
RETURNS TABLE (gene text, sample text, value float8, residue float8)
LANGUAGE sql STABLE AS 'operation exact_biclusters.cells.bicluster_cells';
COMMENT ON FUNCTION omics.bicluster_cells IS
'A row per cell of these genes and samples, with its value and its residue.';
