-- The singular value decomposition, its steps, and the scalar functions that they are made of.

-- PostgreSQL raises an error on underflow. In a matrix of norm near 1, this turns what is far
-- below rounding into zero, and leaves no number whose fifth power would underflow.
CREATE OR REPLACE FUNCTION omics_internal.flush(x float8) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN x + 1e-40::float8 - 1e-40::float8;

CREATE OR REPLACE FUNCTION omics_internal.dot(a float8[], b float8[]) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (SELECT sum(x * y) FROM (SELECT unnest(a), unnest(b)) AS terms (x, y));

-- a − factor × b
CREATE OR REPLACE FUNCTION omics_internal.subtract(a float8[], factor float8, b float8[])
RETURNS float8[] LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ARRAY(SELECT omics_internal.flush(unnest(a) - factor * unnest(b)));

-- (I − 2vvᵀ)x
CREATE OR REPLACE FUNCTION omics_internal.reflect(x float8[], v float8[]) RETURNS float8[]
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN omics_internal.subtract(x, 2 * omics_internal.dot(v, x), v);

-- x after the transpose of each rotation in turn, which changes entries rows[m] and rows[m] + 1.
CREATE OR REPLACE FUNCTION omics_internal.rotate(
    x float8[], rows integer[], cosines float8[], sines float8[])
RETURNS float8[] LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    above float8;
BEGIN
    FOR m IN 1 .. coalesce(cardinality(rows), 0) LOOP
        above := x[rows[m]];
        x[rows[m]] := omics_internal.flush(cosines[m] * above - sines[m] * x[rows[m] + 1]);
        x[rows[m] + 1] := omics_internal.flush(sines[m] * above + cosines[m] * x[rows[m] + 1]);
    END LOOP;
    RETURN x;
END $$;

-- x / unit, or zero if that is far below rounding.
CREATE OR REPLACE FUNCTION omics_internal.in_units(x float8, unit float8) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN x = 0 OR ln(abs(x)) < ln(unit) - 92 THEN 0 ELSE x / unit END;

CREATE OR REPLACE FUNCTION omics.householder_vector(x float8[]) RETURNS float8[]
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    unit CONSTANT float8 := (SELECT max(coalesce(abs(entry), 'NaN')) FROM unnest(x) AS entry);
    tail float8;
    norm float8;
BEGIN
    IF unit >= 'Infinity' OR array_ndims(x) > 1 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'x must be a vector of finite numbers';
    END IF;
    x := ARRAY(SELECT omics_internal.in_units(unnest(x), unit));
    tail := coalesce(omics_internal.dot(x[2:], x[2:]), 0);
    IF tail = 0 THEN
        RETURN array_fill(0, ARRAY[cardinality(x)]);
    END IF;
    -- Adding the length with the first entry's own sign cannot cancel.
    x[1] := x[1] + sqrt(x[1] * x[1] + tail) * CASE WHEN x[1] < 0 THEN -1 ELSE 1 END;
    norm := sqrt(x[1] * x[1] + tail);
    RETURN ARRAY(SELECT unnest(x) / norm);
END $$;
COMMENT ON FUNCTION omics.householder_vector IS
'The unit vector v for which the reflection I - 2vv'' zeroes all of x but its first entry.
All zeros if x has that form already.';

CREATE OR REPLACE FUNCTION omics.givens_rotation(
    a float8, b float8, OUT cosine float8, OUT sine float8, OUT r float8)
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    unit CONSTANT float8 := greatest(abs(a), abs(b));
BEGIN
    IF unit >= 'Infinity' THEN
        RAISE invalid_parameter_value USING MESSAGE = 'a and b must be finite numbers';
    ELSIF b = 0 THEN
        cosine := 1;
        sine := 0;
        r := a;
        RETURN;
    END IF;
    a := omics_internal.in_units(a, unit);
    b := omics_internal.in_units(b, unit);
    r := sqrt(a * a + b * b);
    cosine := a / r;
    sine := b / r;
    r := r * unit;
END $$;
COMMENT ON FUNCTION omics.givens_rotation IS
'The rotation that turns (a, b) into (r, 0): cosine * a + sine * b = r, cosine * b - sine * a = 0.';

CREATE OR REPLACE FUNCTION omics.wilkinson_shift(a float8, b float8, c float8) RETURNS float8
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN (SELECT CASE WHEN b = 0 THEN c
                    ELSE c - b * sine / (cosine + CASE WHEN cosine < 0 THEN -1 ELSE 1 END) END
        FROM omics.givens_rotation((a - c) / 2, b));
COMMENT ON FUNCTION omics.wilkinson_shift IS
'The eigenvalue of the matrix {{a, b}, {b, c}} that is nearer to c.';

CREATE OR REPLACE FUNCTION omics.gram_matrix(
    dataset text, center text DEFAULT 'gene', engine text DEFAULT 'blas', owner text DEFAULT NULL)
RETURNS TABLE (i integer, j integer, value float8)
LANGUAGE sql STABLE AS 'operation pca.gram_matrix';
COMMENT ON FUNCTION omics.gram_matrix IS
'The samples x samples matrix X''X of a centred dataset, by sample position: step 1 of the SVD.
center: as in omics.svd. engine: blas or sql.';

CREATE OR REPLACE FUNCTION omics.tridiagonalize(matrix regclass, engine text DEFAULT 'tvf')
RETURNS TABLE (i integer, j integer, value float8, t float8)
LANGUAGE sql VOLATILE AS 'operation pca.tridiagonalize';
COMMENT ON FUNCTION omics.tridiagonalize IS
'Reduce a symmetric table (i, j, value) by Householder reflections: A = TBT''.
value is B, and t is T. engine: tvf or sql.';

CREATE OR REPLACE FUNCTION omics.qr_step(matrix regclass, shift float8 DEFAULT NULL)
RETURNS TABLE (i integer, j integer, value float8, q float8)
LANGUAGE sql VOLATILE AS 'operation pca.qr_step';
COMMENT ON FUNCTION omics.qr_step IS
'One sweep of Givens rotations over a symmetric tridiagonal table B: value is Q''BQ, and q is Q.
shift: NULL for Wilkinson''s, 0 for the plain QR iteration.';

CREATE OR REPLACE FUNCTION omics.eigen(
    matrix regclass, k integer DEFAULT NULL, engine text DEFAULT 'tvf')
RETURNS TABLE (i integer, j integer, value float8, eigenvalue float8)
LANGUAGE sql VOLATILE AS 'operation pca.eigen';
COMMENT ON FUNCTION omics.eigen IS
'The eigenvectors of a symmetric table (i, j, value): column j has the j-th largest eigenvalue.
engine: tvf, sql or blas.';

CREATE OR REPLACE FUNCTION omics.svd(
    dataset text, k integer DEFAULT 10, center text DEFAULT 'gene', engine text DEFAULT 'auto',
    missing text DEFAULT 'fit', side text DEFAULT 'auto', max_iterations integer DEFAULT 200,
    owner text DEFAULT NULL)
RETURNS TABLE (factor text, name text, component integer, value float8)
LANGUAGE sql STABLE AS 'operation pca.svd';
COMMENT ON FUNCTION omics.svd IS
'X = USV''. factor is S, V (name is a sample), U or US (name is a gene).
center: gene, sample, global, none or sample_correlation. The other options are those of omics.pca.';
