-- Datasets made from other datasets.

CREATE OR REPLACE FUNCTION omics.derive_dataset(
    name text, dataset text, genes text[] DEFAULT NULL, samples text[] DEFAULT NULL,
    transform text DEFAULT NULL, top_variable integer DEFAULT NULL, impute text DEFAULT NULL,
    where_genes jsonb DEFAULT NULL, where_samples jsonb DEFAULT NULL,
    max_missing float8 DEFAULT NULL, min_expression float8 DEFAULT NULL,
    min_expressed_samples integer DEFAULT 1, min_sd float8 DEFAULT NULL,
    pseudocount float8 DEFAULT 1, neighbors integer DEFAULT 10,
    batch text DEFAULT NULL, keep text[] DEFAULT NULL,
    collapse_by text DEFAULT NULL, collapse text DEFAULT 'max_mean',
    replace boolean DEFAULT false, distribute boolean DEFAULT false, owner text DEFAULT NULL)
RETURNS TABLE (name text, n_genes integer, n_samples integer, n_missing bigint)
LANGUAGE sql VOLATILE AS 'operation preparation.derive.derive_dataset';
COMMENT ON FUNCTION omics.derive_dataset IS
'Make a dataset from another: select, filter, normalize, impute, remove batches, collapse probes.
transform: any of cpm, median_of_ratios, log2, quantile, zscore, in order, such as ''cpm, log2''.
impute: mean, zero or knn. collapse: max_mean, max_variance, mean, median or sum.';
