-- Collections of gene sets, and what they say about a list of genes or a stored result.

CREATE OR REPLACE FUNCTION omics.create_collection(
    name text, source regclass, set_column text DEFAULT 'gene_set',
    gene_column text DEFAULT 'gene', description_column text DEFAULT NULL,
    replace boolean DEFAULT false)
RETURNS TABLE (name text, n_sets integer, n_genes integer)
LANGUAGE sql VOLATILE AS 'operation enrichment.collections.create_collection';
COMMENT ON FUNCTION omics.create_collection IS
'Store gene sets from a table or view with a row for each gene of each set.';

CREATE OR REPLACE FUNCTION omics.import_gmt(name text, gmt text, replace boolean DEFAULT false)
RETURNS TABLE (name text, n_sets integer, n_genes integer)
LANGUAGE sql VOLATILE AS 'operation enrichment.collections.import_gmt';
COMMENT ON FUNCTION omics.import_gmt IS
'Store gene sets from the contents of a GMT file: on each line a name, a description and genes.';

CREATE OR REPLACE FUNCTION omics.drop_collection(name text, if_exists boolean DEFAULT false)
RETURNS void
LANGUAGE sql VOLATILE AS 'operation enrichment.collections.drop_collection';
COMMENT ON FUNCTION omics.drop_collection IS 'Delete a collection of your own.';

CREATE OR REPLACE FUNCTION omics.grant_collection(name text, role text)
RETURNS void
LANGUAGE sql VOLATILE AS 'operation enrichment.collections.grant_collection';
COMMENT ON FUNCTION omics.grant_collection IS 'Let a role and its members use a collection.';

CREATE OR REPLACE FUNCTION omics.revoke_collection(name text, role text)
RETURNS void
LANGUAGE sql VOLATILE AS 'operation enrichment.collections.revoke_collection';
COMMENT ON FUNCTION omics.revoke_collection IS 'Take back what omics.grant_collection gave.';

CREATE OR REPLACE VIEW omics.collections WITH (security_invoker) AS
SELECT name, n_sets, n_genes, owner::text, readers::text[] AS shared_with, created_at
FROM omics_store.collection;
COMMENT ON VIEW omics.collections IS
'The collections of gene sets that you own or that are shared with you.';

CREATE OR REPLACE FUNCTION omics.gene_sets(collection text, collection_owner text DEFAULT NULL)
RETURNS TABLE (gene_set text, description text, n_genes integer, genes text[])
LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT s.name, s.description, cardinality(s.genes), s.genes
    FROM omics_store.gene_set AS s
    WHERE s.collection = (SELECT omics_internal.find('collection', $1, $2))
      AND omics_internal.find('collection', $1, $2) IS NOT NULL
    ORDER BY s.position;
END;
COMMENT ON FUNCTION omics.gene_sets IS 'The sets of a collection.';

CREATE OR REPLACE FUNCTION omics.enrich(
    genes text[], collection text, background text[] DEFAULT NULL, dataset text DEFAULT NULL,
    min_size integer DEFAULT 1, max_size integer DEFAULT NULL, match text DEFAULT 'auto',
    collection_owner text DEFAULT NULL, owner text DEFAULT NULL)
RETURNS TABLE (gene_set text, overlap integer, p float8, fdr float8, description text,
               set_size integer, fold float8, n_matched integer, n_background integer,
               genes text[])
LANGUAGE sql STABLE AS 'operation enrichment.analyses.enrich';
COMMENT ON FUNCTION omics.enrich IS
'The hypergeometric test of a list of genes against each set of a collection, smallest p first.
The background is by default the genes of the dataset. match: auto, name or symbol.';

CREATE OR REPLACE FUNCTION omics.enrich_biclusters(
    result text, collection text, max_fdr float8 DEFAULT 0.05, min_size integer DEFAULT 1,
    max_size integer DEFAULT NULL, match text DEFAULT 'auto', collection_owner text DEFAULT NULL,
    owner text DEFAULT NULL)
RETURNS TABLE (rank integer, gene_set text, overlap integer, p float8, fdr float8,
               description text, set_size integer, fold float8, n_matched integer,
               n_background integer, genes text[])
LANGUAGE sql STABLE AS 'operation enrichment.analyses.enrich_biclusters';
COMMENT ON FUNCTION omics.enrich_biclusters IS
'omics.enrich for each bicluster of a stored result. fdr is within each bicluster.';

CREATE OR REPLACE FUNCTION omics.bicluster_functions(
    result text, collection text, min_size integer DEFAULT 1, max_size integer DEFAULT NULL,
    match text DEFAULT 'auto', collection_owner text DEFAULT NULL, owner text DEFAULT NULL)
RETURNS TABLE (n_samples integer, n_biclusters integer, one_function integer, unclassified integer,
               one_function_and_unclassified integer, mixed integer)
LANGUAGE sql STABLE AS 'operation enrichment.analyses.bicluster_functions';
COMMENT ON FUNCTION omics.bicluster_functions IS
'Table 1 of the biclustering paper: by number of samples, how many biclusters have genes of one
function, only unclassified genes, both, or mixed functions.';
