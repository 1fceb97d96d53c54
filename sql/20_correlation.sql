-- Correlation between genes, between samples, and of genes with what is known of the samples.

CREATE OR REPLACE FUNCTION omics.correlate(
    dataset text, method text DEFAULT 'pearson', genes text[] DEFAULT NULL,
    top_k integer DEFAULT NULL, min_abs_r float8 DEFAULT NULL, axis text DEFAULT 'genes',
    engine text DEFAULT 'auto', min_n integer DEFAULT NULL, max_fdr float8 DEFAULT NULL,
    sign text DEFAULT 'any', samples text[] DEFAULT NULL, against text DEFAULT NULL,
    against_genes text[] DEFAULT NULL, max_p_outliers float8 DEFAULT 1,
    max_pairs bigint DEFAULT 25000000, against_owner text DEFAULT NULL, owner text DEFAULT NULL)
RETURNS TABLE (a text, b text, r float8, n integer, p float8)
LANGUAGE sql STABLE AS 'operation correlation.pairs.correlate';
COMMENT ON FUNCTION omics.correlate IS
'Each pair of genes once, over the samples that both have; with top_k, each gene''s strongest partners.
method: pearson, spearman, bicor, covariance. engine: blas, sql_v, sql_i, udf_i, sql_l, udf_l.
sign: any, positive, negative. against names a dataset, which may be the same, to take b from.';

CREATE OR REPLACE FUNCTION omics.neighbors(
    dataset text, gene text, k integer DEFAULT 10, method text DEFAULT 'pearson',
    min_n integer DEFAULT NULL, sign text DEFAULT 'any', samples text[] DEFAULT NULL,
    max_p_outliers float8 DEFAULT 1, owner text DEFAULT NULL)
RETURNS TABLE (gene text, r float8, n integer, p float8)
LANGUAGE sql STABLE AS 'operation correlation.pairs.neighbors';
COMMENT ON FUNCTION omics.neighbors IS 'The k genes of largest |r| with one gene, strongest first.';

CREATE OR REPLACE FUNCTION omics.nlq(
    dataset text, genes text[] DEFAULT NULL, axis text DEFAULT 'genes', samples text[] DEFAULT NULL,
    max_pairs bigint DEFAULT 25000000, owner text DEFAULT NULL)
RETURNS TABLE (a text, b text, n integer, l_a float8, l_b float8, q float8,
               q_aa float8, q_bb float8)
LANGUAGE sql STABLE AS 'operation correlation.pairs.nlq';
COMMENT ON FUNCTION omics.nlq IS
'The sufficient statistics of each pair, and of each gene with itself, over their shared samples:
the count n, the sums L, and the sums of products Q.';

CREATE OR REPLACE FUNCTION omics.explain(
    dataset text, engine text DEFAULT 'sql_i', method text DEFAULT 'pearson',
    genes text[] DEFAULT NULL, min_abs_r float8 DEFAULT NULL, axis text DEFAULT 'genes',
    samples text[] DEFAULT NULL, max_p_outliers float8 DEFAULT 1, owner text DEFAULT NULL)
RETURNS TABLE (step integer, purpose text, statement text)
LANGUAGE sql STABLE AS 'operation correlation.pairs.explain';
COMMENT ON FUNCTION omics.explain IS
'The SQL that omics.correlate generates for one of its SQL engines. Runs none of it.';

CREATE OR REPLACE FUNCTION omics.correlate_trait(
    dataset text, annotation text, method text DEFAULT 'pearson', genes text[] DEFAULT NULL,
    reference text DEFAULT NULL, level text DEFAULT NULL, min_n integer DEFAULT NULL,
    samples text[] DEFAULT NULL, max_p_outliers float8 DEFAULT 1, owner text DEFAULT NULL)
RETURNS TABLE (gene text, r float8, n integer, p float8, fdr float8, reference text, level text)
LANGUAGE sql STABLE AS 'operation correlation.traits.correlate_trait';
COMMENT ON FUNCTION omics.correlate_trait IS
'Each gene against a numeric or two-valued sample annotation, smallest p first.
With two values, r is positive if the gene is higher in level than in reference.';

CREATE OR REPLACE FUNCTION omics.differential_correlation(
    dataset text, annotation text DEFAULT NULL, method text DEFAULT 'pearson',
    genes text[] DEFAULT NULL, top_k integer DEFAULT NULL, min_abs_z float8 DEFAULT NULL,
    reference text DEFAULT NULL, level text DEFAULT NULL, min_n integer DEFAULT NULL,
    max_fdr float8 DEFAULT NULL, sign text DEFAULT 'any', reference_samples text[] DEFAULT NULL,
    level_samples text[] DEFAULT NULL, against_genes text[] DEFAULT NULL,
    max_p_outliers float8 DEFAULT 1, max_pairs bigint DEFAULT 25000000, owner text DEFAULT NULL)
RETURNS TABLE (a text, b text, z float8, p float8, r_reference float8, n_reference integer,
               r_level float8, n_level integer, reference text, level text)
LANGUAGE sql STABLE AS 'operation correlation.traits.differential_correlation';
COMMENT ON FUNCTION omics.differential_correlation IS
'How each pair''s correlation differs between two groups of samples, by Fisher''s z.
z is positive if r is higher in level than in reference.';
