-- Quantization (Algorithm 1) and the elementary matrices that it gives.

CREATE OR REPLACE FUNCTION omics.quantize(
    dataset text, levels integer DEFAULT NULL, width float8 DEFAULT NULL,
    scope text DEFAULT 'matrix', missing text DEFAULT 'skip', quantiles integer DEFAULT NULL,
    discrete boolean DEFAULT false, scale text DEFAULT 'linear', owner text DEFAULT NULL)
RETURNS TABLE (level bigint, lower float8, upper float8, centroid float8, n_cells bigint,
               method text, width float8, quantization bigint)
LANGUAGE sql VOLATILE AS 'operation exact_biclusters.levels.quantize';
COMMENT ON FUNCTION omics.quantize IS
'Sort a dataset''s cells into levels, list the occupied ones, and store their bitmaps.
Give one of levels, width, quantiles and discrete, or none for a default that is reported.
scope: matrix or gene. missing: skip or zero. scale: linear or log.';

CREATE OR REPLACE FUNCTION omics.elementary_matrix(
    dataset text, level bigint, levels integer DEFAULT NULL, width float8 DEFAULT NULL,
    scope text DEFAULT 'matrix', missing text DEFAULT 'skip', quantiles integer DEFAULT NULL,
    discrete boolean DEFAULT false, scale text DEFAULT 'linear', owner text DEFAULT NULL)
RETURNS TABLE (gene text, sample text)
LANGUAGE sql STABLE AS 'operation exact_biclusters.levels.elementary_matrix';
COMMENT ON FUNCTION omics.elementary_matrix IS
'The cells at one level. The other arguments are those of omics.quantize.';

CREATE OR REPLACE FUNCTION omics.shared_levels(
    dataset text, genes text[], levels integer DEFAULT NULL, width float8 DEFAULT NULL,
    scope text DEFAULT 'matrix', missing text DEFAULT 'skip', quantiles integer DEFAULT NULL,
    discrete boolean DEFAULT false, scale text DEFAULT 'linear', owner text DEFAULT NULL)
RETURNS TABLE (sample text, level bigint, lower float8, upper float8)
LANGUAGE sql STABLE AS 'operation exact_biclusters.levels.shared_levels';
COMMENT ON FUNCTION omics.shared_levels IS
'The samples in which all these genes have one level. The other arguments are those of
omics.quantize.';

CREATE OR REPLACE VIEW omics.quantizations WITH (security_invoker) AS
SELECT q.id AS quantization, d.name AS dataset, d.owner::text, q.method,
       CASE q.method WHEN 'levels' THEN q.amount::integer END AS levels, q.width,
       CASE q.method WHEN 'quantiles' THEN q.amount::integer END AS quantiles,
       q.scope, q.missing, q.scale, q.n_levels, q.version, q.created_at
FROM omics_store.quantization AS q JOIN omics_store.dataset AS d ON d.version = q.version;
COMMENT ON VIEW omics.quantizations IS 'The stored sets of bitmaps; n_levels counts occupied levels.';

CREATE OR REPLACE VIEW omics.gene_bitmaps WITH (security_invoker) AS
SELECT q.quantization, q.dataset, e.level, b.gene, b.samples
FROM omics.quantizations AS q
JOIN omics_store.elementary_matrix AS e USING (quantization),
LATERAL (SELECT unnest(e.genes), unnest(e.gene_bitmaps)) AS bitmap (position, samples),
LATERAL (SELECT x.gene, bitmap.samples FROM omics_store.expression AS x
         WHERE x.version = q.version AND x.position = bitmap.position OFFSET 0) AS b;
COMMENT ON VIEW omics.gene_bitmaps IS
'For each level and gene, a bit per sample in the order of omics.samples. Empty ones are left out.';

CREATE OR REPLACE VIEW omics.sample_bitmaps WITH (security_invoker) AS
SELECT q.quantization, q.dataset, e.level, b.sample, b.genes
FROM omics.quantizations AS q
JOIN omics_store.elementary_matrix AS e USING (quantization),
LATERAL (SELECT unnest(e.samples), unnest(e.sample_bitmaps)) AS bitmap (position, genes),
LATERAL (SELECT s.sample, bitmap.genes FROM omics_store.sample AS s
         WHERE s.version = q.version AND s.position = bitmap.position OFFSET 0) AS b;
COMMENT ON VIEW omics.sample_bitmaps IS
'For each level and sample, a bit per gene in the order of omics.genes. Empty ones are left out.';
