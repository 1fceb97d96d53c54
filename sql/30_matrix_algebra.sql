-- Matrices as tables with a row (i, j, value) per cell. An absent cell is zero.

CREATE OR REPLACE FUNCTION omics_internal.read_matrix(
    source regclass, row_column text, column_column text, value_column text, path text)
RETURNS TABLE (i integer, j integer, value float8)
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- By way of text, a subscript of 1.5 is an error and is not rounded.
    query CONSTANT text := format(
        'SELECT m.%I::pg_catalog.text::integer, m.%I::pg_catalog.text::integer,
                m.%I::double precision FROM %s AS m',
        row_column, column_column, value_column, source);
BEGIN
    -- A view's functions may rely on the caller's search_path.
    PERFORM set_config('search_path', path, true);
    RETURN QUERY EXECUTE query;
    PERFORM pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true);
END $$;

CREATE OR REPLACE FUNCTION omics_internal.matrix_cells(
    source regclass, row_column text, column_column text, value_column text)
RETURNS TABLE (i integer, j integer, value float8) LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT m.i, m.j, min(m.value)
    FROM omics_internal.read_matrix($1, $2, $3, $4, current_setting('search_path')) AS m
    WHERE CASE WHEN num_nulls($1, $2, $3, $4) = 0 THEN true ELSE omics_internal.fail(
        '22023', 'the names of a matrix and its columns must not be NULL', NULL, NULL) END
    GROUP BY m.i, m.j
    HAVING CASE
        WHEN count(*) > 1 THEN omics_internal.fail(
            '22000', format('matrix %s has %s values in row %s, column %s', $1, count(*), m.i, m.j),
            NULL, 'Keep one row for each cell.')
        WHEN m.i IS NULL OR m.j IS NULL THEN omics_internal.fail(
            '22000', format('matrix %s has a NULL subscript', $1), NULL, NULL)
        WHEN (abs(min(m.value)) < 'Infinity') IS NOT TRUE THEN omics_internal.fail(
            '22000', format('matrix %s has %s in row %s, column %s',
                            $1, coalesce(min(m.value)::text, 'NULL'), m.i, m.j),
            NULL, 'Give each cell a finite value, or leave it out to mean zero.')
        ELSE true END;
END;

CREATE OR REPLACE FUNCTION omics.transpose(
    matrix regclass, row_column text DEFAULT 'i', column_column text DEFAULT 'j',
    value_column text DEFAULT 'value')
RETURNS TABLE (i integer, j integer, value float8) LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT m.j, m.i, m.value FROM omics_internal.matrix_cells($1, $2, $3, $4) AS m ORDER BY 1, 2;
END;
COMMENT ON FUNCTION omics.transpose IS 'The transpose of a table with a row for each cell.';

CREATE OR REPLACE FUNCTION omics.multiply(
    a regclass, b regclass, transpose boolean DEFAULT false, row_column text DEFAULT 'i',
    column_column text DEFAULT 'j', value_column text DEFAULT 'value')
RETURNS TABLE (i integer, j integer, value float8) LANGUAGE sql STABLE
BEGIN ATOMIC
    -- Row i of AB is a weighted sum of rows of B. Adding up one row at a time spares a sort of all
    -- the products.
    WITH l AS MATERIALIZED (SELECT * FROM omics_internal.matrix_cells($1, $4, $5, $6)),
         r AS MATERIALIZED (SELECT m.i, array_agg(m.j) AS places, array_agg(m.value) AS cells
                            FROM omics_internal.matrix_cells($2, $4, $5, $6) AS m GROUP BY m.i)
    SELECT CASE WHEN $3 THEN cell.j ELSE terms.i END, CASE WHEN $3 THEN terms.i ELSE cell.j END,
           cell.value
    FROM (SELECT l.i, array_agg(ROW(l.value, r.places, r.cells))
          FROM l JOIN r ON r.i = l.j GROUP BY l.i) AS terms (i, weighted),
         LATERAL (SELECT product.j, sum(product.value)
                  FROM (SELECT unnest(places), weight * unnest(cells)
                        FROM unnest(weighted) AS (weight float8, places integer[], cells float8[])
                  ) AS product (j, value) GROUP BY product.j) AS cell (j, value)
    WHERE (SELECT CASE WHEN width IS NOT DISTINCT FROM height THEN true ELSE omics_internal.fail(
                      '22000', format('matrix %s has %s columns, but %s has %s rows',
                                      $1, coalesce(width, 0), $2, coalesce(height, 0)),
                      NULL, 'If a last row or column is all zero, give it one cell.') END
           FROM (SELECT max(l.j) FROM l) AS of_a (width), (SELECT max(r.i) FROM r) AS of_b (height))
    ORDER BY 1, 2;
END;
COMMENT ON FUNCTION omics.multiply IS
'The product AB of two tables with a row for each cell.
With transpose, the transpose of AB at no further cost.';
