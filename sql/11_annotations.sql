-- What is known about genes and samples besides their expression.

CREATE OR REPLACE FUNCTION omics.annotate_samples(
    dataset text, source regclass, key_column text DEFAULT 'sample', columns text[] DEFAULT NULL,
    types jsonb DEFAULT NULL)
RETURNS TABLE (annotation text, type text, n_values integer, n_distinct integer,
               n_unmatched integer, unmatched text[])
LANGUAGE sql VOLATILE AS 'operation annotations.annotate_samples';
COMMENT ON FUNCTION omics.annotate_samples IS
'Take sample annotations from the columns of a table, matched by name.
types overrides what is inferred: ''{"batch": "categorical", "dose": "numeric"}''.';

CREATE OR REPLACE FUNCTION omics.annotate_genes(
    dataset text, source regclass, key_column text DEFAULT 'gene', columns text[] DEFAULT NULL,
    types jsonb DEFAULT NULL)
RETURNS TABLE (annotation text, type text, n_values integer, n_distinct integer,
               n_unmatched integer, unmatched text[])
LANGUAGE sql VOLATILE AS 'operation annotations.annotate_genes';
COMMENT ON FUNCTION omics.annotate_genes IS
'Take gene annotations from the columns of a table, matched by name.
Genes can then be named by the annotation "symbol".';

CREATE OR REPLACE FUNCTION omics.set_annotation_type(
    dataset text, annotation text, type text, axis text DEFAULT 'samples')
RETURNS void
LANGUAGE sql VOLATILE AS 'operation annotations.set_annotation_type';
COMMENT ON FUNCTION omics.set_annotation_type IS 'Treat an annotation as numeric or categorical.';

CREATE OR REPLACE FUNCTION omics.drop_annotation(
    dataset text, annotation text, axis text DEFAULT 'samples')
RETURNS void
LANGUAGE sql VOLATILE AS 'operation annotations.drop_annotation';
COMMENT ON FUNCTION omics.drop_annotation IS 'Delete an annotation.';

CREATE OR REPLACE FUNCTION omics.annotations(dataset text, owner text DEFAULT NULL)
RETURNS TABLE (axis text, annotation text, type text, n_values integer, n_distinct integer)
LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT a.axis, a.name, a.type, counted.n_values, counted.n_distinct
    FROM omics_store.annotation AS a,
         LATERAL (SELECT count(*)::integer, count(DISTINCT cell.value)::integer
                  FROM jsonb_each_text(a.by_name) AS cell) AS counted (n_values, n_distinct)
    WHERE a.dataset = (SELECT omics_internal.find('dataset', $1, $2))
      AND omics_internal.version_of($1, $2) IS NOT NULL
    ORDER BY a.axis DESC, a.position;
END;
COMMENT ON FUNCTION omics.annotations IS 'The annotations of a dataset, with their types.';
