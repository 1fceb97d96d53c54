-- A short, ranked list of noisy biclusters, and results that are stored by name.

CREATE OR REPLACE FUNCTION omics.bicluster(
    dataset text, pattern text DEFAULT 'auto', top integer DEFAULT 100,
    min_genes integer DEFAULT 3, min_samples integer DEFAULT 3, max_residue float8 DEFAULT NULL,
    max_overlap float8 DEFAULT 0.25, anticorrelated boolean DEFAULT true, seed integer DEFAULT 0,
    result text DEFAULT NULL, replace boolean DEFAULT false, owner text DEFAULT NULL)
RETURNS TABLE (rank integer, pattern text, n_genes integer, n_samples integer, residue float8,
               p float8, genes text[], samples text[], score float8, anticorrelated text[])
LANGUAGE sql VOLATILE AS 'operation ranked_biclusters.search.bicluster';
COMMENT ON FUNCTION omics.bicluster IS
'The most significant biclusters, best first. score is -log10 p, which does not underflow.
pattern: auto, constant, constant_rows, constant_columns, additive, multiplicative, shift_scale,
order_preserving or coherent_evolution. Writes nothing, unless `result` names the list to store.';

CREATE OR REPLACE FUNCTION omics.store_biclusters(
    dataset text, source regclass, result text, replace boolean DEFAULT false,
    owner text DEFAULT NULL)
RETURNS TABLE (result text, n_biclusters integer)
LANGUAGE sql VOLATILE AS 'operation ranked_biclusters.importing.store_biclusters';
COMMENT ON FUNCTION omics.store_biclusters IS
'Store as a result the rows of a table with genes text[], samples text[], and rank or id.';

CREATE OR REPLACE FUNCTION omics.drop_biclusters(result text, if_exists boolean DEFAULT false)
RETURNS void
LANGUAGE sql VOLATILE AS 'operation ranked_biclusters.results.drop_biclusters';
COMMENT ON FUNCTION omics.drop_biclusters IS 'Delete a stored result of your own.';

CREATE OR REPLACE VIEW omics.bicluster_results WITH (security_invoker) AS
SELECT r.name, r.dataset_name AS dataset,
       (SELECT count(*) FROM omics_store.bicluster AS b WHERE b.result = r.id) AS n_biclusters,
       NOT EXISTS (SELECT FROM omics_store.dataset AS d WHERE d.version = r.version) AS stale,
       r.options, r.owner::text, r.created_at
FROM omics_store.bicluster_result AS r;
COMMENT ON VIEW omics.bicluster_results IS
'The stored results that you can read. One is stale once its dataset has changed or gone.';

CREATE OR REPLACE FUNCTION omics.biclusters(result text, owner text DEFAULT NULL)
RETURNS TABLE (rank integer, pattern text, n_genes integer, n_samples integer, residue float8,
               p float8, genes text[], samples text[], score float8, anticorrelated text[])
LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT b.rank, b.pattern, cardinality(b.genes), cardinality(b.samples), b.residue, b.p,
           b.genes, b.samples, b.score, b.anticorrelated
    FROM omics_store.bicluster AS b
    WHERE b.result = (SELECT omics_internal.find('bicluster_result', $1, $2))
      AND omics_internal.find('bicluster_result', $1, $2) IS NOT NULL
    ORDER BY b.rank;
END;
COMMENT ON FUNCTION omics.biclusters IS 'The rows of a stored result.';

CREATE OR REPLACE FUNCTION omics.bicluster_associations(result text, owner text DEFAULT NULL)
RETURNS TABLE (rank integer, annotation text, test text, level text, n integer, overlap integer,
               n_level integer, effect float8, p float8, fdr float8)
LANGUAGE sql STABLE AS 'operation ranked_biclusters.associations.bicluster_associations';
COMMENT ON FUNCTION omics.bicluster_associations IS
'Test each bicluster of a stored result against each sample annotation, such as a batch.
test: membership (which samples it has) or profile (how its genes vary over those samples).';
