-- Fitting, reading and applying PCA models.

CREATE OR REPLACE FUNCTION omics.pca(
    dataset text, k integer DEFAULT 10, scale boolean DEFAULT false, engine text DEFAULT 'auto',
    model text DEFAULT NULL, store boolean DEFAULT true, variance float8 DEFAULT NULL,
    top_variable integer DEFAULT NULL, missing text DEFAULT 'fit', align_to text DEFAULT NULL,
    side text DEFAULT 'auto', max_iterations integer DEFAULT 200, owner text DEFAULT NULL)
RETURNS TABLE (component integer, sdev float8, variance_ratio float8, cumulative_ratio float8)
LANGUAGE sql VOLATILE AS 'operation pca.pca';
COMMENT ON FUNCTION omics.pca IS
'Principal components, with samples as the observations, as R''s prcomp gives them.
Stores the model, by default under the dataset''s name. k: NULL for all; variance overrides it.
engine: blas, tvf or sql. missing: fit, mean, zero, drop_genes or error. side: samples or genes.';

CREATE OR REPLACE FUNCTION omics.pca_explain(
    dataset text, scale boolean DEFAULT false, owner text DEFAULT NULL)
RETURNS TABLE (step integer, purpose text, statement text)
LANGUAGE sql STABLE AS 'operation pca.pca_explain';
COMMENT ON FUNCTION omics.pca_explain IS
'The SQL that omics.pca generates for the engine sql, on the samples'' side. Runs none of it.';

CREATE OR REPLACE VIEW omics.models WITH (security_invoker) AS
SELECT m.name, m.dataset_name AS dataset, d.version IS DISTINCT FROM m.version AS stale,
       c.n_components, m.n_genes, m.n_samples, c.squares / m.squares AS cumulative_ratio,
       m.n_missing, m.iterations, m.converged, m.options, m.owner::text, m.version, m.fitted_at
FROM omics_store.model AS m
LEFT JOIN omics_store.dataset AS d ON d.id = m.dataset,
LATERAL (SELECT count(*)::integer, sum(c.singular_value ^ 2)
         FROM omics_store.component AS c WHERE c.model = m.id) AS c (n_components, squares);
COMMENT ON VIEW omics.models IS
'Your PCA models, and those shared with you. A model is stale once its data has changed or gone.';

CREATE OR REPLACE FUNCTION omics.drop_model(name text, if_exists boolean DEFAULT false)
RETURNS void
LANGUAGE sql VOLATILE AS 'operation pca.drop_model';
COMMENT ON FUNCTION omics.drop_model IS 'Delete a PCA model.';

-- The id of a model, with a notice if it is stale.
CREATE OR REPLACE FUNCTION omics_internal.open_model(model text, owner text) RETURNS bigint
LANGUAGE plpgsql STABLE PARALLEL RESTRICTED SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    wanted CONSTANT bigint := omics_internal.find('model', model, owner);
    stale record;
BEGIN
    SELECT m.dataset_name, d.id IS NULL AS gone INTO stale
    FROM omics_store.model AS m LEFT JOIN omics_store.dataset AS d ON d.id = m.dataset
    WHERE m.id = wanted AND d.version IS DISTINCT FROM m.version;
    IF FOUND THEN
        RAISE NOTICE 'model "%" is stale: dataset "%" has % since the fit',
            model, stale.dataset_name, CASE WHEN stale.gone THEN 'gone' ELSE 'changed' END
            USING HINT = 'Call omics.pca to fit it again.';
    END IF;
    RETURN wanted;
END $$;

CREATE OR REPLACE FUNCTION omics.pca_variance(model text, owner text DEFAULT NULL)
RETURNS TABLE (component integer, sdev float8, variance_ratio float8, cumulative_ratio float8)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT c.component, c.singular_value / sqrt(m.n_samples - 1),
           least(c.singular_value ^ 2 / m.squares, 1),
           least(sum(c.singular_value ^ 2) OVER (ORDER BY c.component) / m.squares, 1)
    FROM omics_store.model AS m JOIN omics_store.component AS c ON c.model = m.id
    WHERE m.id = (SELECT omics_internal.find('model', $1, $2))
      AND omics_internal.open_model($1, $2) IS NOT NULL
    ORDER BY c.component;
END;
COMMENT ON FUNCTION omics.pca_variance IS 'What omics.pca returned when it fitted the model.';

CREATE OR REPLACE FUNCTION omics.pca_scores(model text, owner text DEFAULT NULL)
RETURNS TABLE (sample text, component integer, score float8) LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT unnest(m.samples), c.component,
           c.singular_value * unnest(array_replace(c.right_vector, 'NaN', NULL))
    FROM omics_store.model AS m JOIN omics_store.component AS c ON c.model = m.id
    WHERE m.id = (SELECT omics_internal.find('model', $1, $2))
      AND omics_internal.open_model($1, $2) IS NOT NULL
    ORDER BY c.component;
END;
COMMENT ON FUNCTION omics.pca_scores IS 'Where each sample lies on each component.';

CREATE OR REPLACE FUNCTION omics.pca_loadings(model text, owner text DEFAULT NULL)
RETURNS TABLE (gene text, component integer, loading float8) LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT unnest(m.genes), c.component, unnest(c.loadings)
    FROM omics_store.model AS m JOIN omics_store.component AS c ON c.model = m.id
    WHERE m.id = (SELECT omics_internal.find('model', $1, $2))
      AND omics_internal.open_model($1, $2) IS NOT NULL
    ORDER BY c.component;
END;
COMMENT ON FUNCTION omics.pca_loadings IS
'The weight of each gene in each component. A component''s largest |loading| is positive.';

CREATE OR REPLACE FUNCTION omics.pca_top_genes(
    model text, n integer DEFAULT 10, owner text DEFAULT NULL)
RETURNS TABLE (component integer, rank integer, gene text, loading float8) LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT c.component, top.rank, top.gene, top.loading
    FROM omics_store.model AS m JOIN omics_store.component AS c ON c.model = m.id,
         LATERAL (SELECT (row_number() OVER ())::integer AS rank, best.gene, best.loading
                  FROM (SELECT g.gene, g.loading
                        FROM (SELECT unnest(m.genes), unnest(c.loadings)) AS g (gene, loading)
                        ORDER BY abs(g.loading) DESC, g.gene LIMIT $2) AS best) AS top
    WHERE m.id = (SELECT omics_internal.find('model', $1, $3))
      AND omics_internal.open_model($1, $3) IS NOT NULL
      AND CASE WHEN $2 >= 1 THEN true ELSE omics_internal.fail(
          '22023', 'n must be at least 1, not ' || coalesce($2::text, 'NULL'), NULL, NULL) END
    ORDER BY c.component, top.rank;
END;
COMMENT ON FUNCTION omics.pca_top_genes IS 'The n genes of largest |loading| in each component.';

CREATE OR REPLACE FUNCTION omics.pca_elbow(model text, owner text DEFAULT NULL)
RETURNS TABLE (component integer, cumulative_ratio float8) LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT v.component, v.cumulative_ratio
    FROM omics.pca_variance($1, $2) AS v
    -- As a real, the first and last component tie exactly.
    ORDER BY (v.variance_ratio + (v.component - 1)
                  * (max(v.variance_ratio) OVER () - min(v.variance_ratio) OVER ())
                  / greatest(count(*) OVER () - 1, 1))::real,
             v.component
    LIMIT 1;
END;
COMMENT ON FUNCTION omics.pca_elbow IS
'The component that lies farthest below the line from the first to the last of the scree plot.';

CREATE OR REPLACE FUNCTION omics.pca_parallel_analysis(
    dataset text, k integer DEFAULT 20, scale boolean DEFAULT false,
    top_variable integer DEFAULT NULL, missing text DEFAULT 'mean',
    permutations integer DEFAULT 50, alpha float8 DEFAULT 0.05, seed integer DEFAULT 0,
    owner text DEFAULT NULL)
RETURNS TABLE (component integer, variance_ratio float8, null_ratio float8, p float8,
               retained boolean)
LANGUAGE sql STABLE AS 'operation pca.pca_parallel_analysis';
COMMENT ON FUNCTION omics.pca_parallel_analysis IS
'Horn''s parallel analysis: which of the first k components explain more than they do once each
gene is shuffled across the samples.';

CREATE OR REPLACE FUNCTION omics.pca_associations(model text, owner text DEFAULT NULL)
RETURNS TABLE (component integer, annotation text, test text, n integer, statistic float8,
               r_squared float8, p float8, fdr float8)
LANGUAGE sql STABLE AS 'operation pca.pca_associations';
COMMENT ON FUNCTION omics.pca_associations IS
'Test each component against each sample annotation: by Pearson''s r if that is numeric, else by
one-way ANOVA.';

CREATE OR REPLACE FUNCTION omics.pca_outliers(
    model text, k integer DEFAULT NULL, alpha float8 DEFAULT 0.05, owner text DEFAULT NULL)
RETURNS TABLE (sample text, t2 float8, t2_p float8, residual float8, residual_p float8,
               outlier boolean)
LANGUAGE sql STABLE AS 'operation pca.pca_outliers';
COMMENT ON FUNCTION omics.pca_outliers IS
'Each sample''s Hotelling T2 within the first k components, and its distance from them.
outlier: either test is significant at the false discovery rate alpha.';

CREATE OR REPLACE FUNCTION omics.pca_project(
    model text, dataset text, min_coverage float8 DEFAULT 0.5, dataset_owner text DEFAULT NULL,
    owner text DEFAULT NULL)
RETURNS TABLE (sample text, component integer, score float8, coverage float8)
LANGUAGE sql STABLE AS 'operation pca.pca_project';
COMMENT ON FUNCTION omics.pca_project IS
'The scores of a dataset''s samples on a model''s components. Genes are matched by name.
coverage is the share of the model''s genes that a sample has.';

CREATE OR REPLACE FUNCTION omics.pca_reconstruct(
    model text, k integer DEFAULT NULL, genes text[] DEFAULT NULL, owner text DEFAULT NULL)
RETURNS TABLE (gene text, sample text, value float8)
LANGUAGE sql STABLE AS 'operation pca.pca_reconstruct';
COMMENT ON FUNCTION omics.pca_reconstruct IS
'The matrix that the first k components give back, in the units of the data.';
