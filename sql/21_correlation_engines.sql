-- What the generated SQL of the five correlation engines calls. None of it needs PL/Python.

CREATE OR REPLACE FUNCTION omics_internal.elements(cells float8[], positions integer[])
RETURNS float8[] LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE
SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- A copy, since each subscript of a TOASTed array would fetch all of it.
    fetched CONSTANT float8[] := cells[:];
BEGIN
    RETURN ARRAY(SELECT fetched[place] FROM unnest(positions) AS place);
END $$;

CREATE OR REPLACE FUNCTION omics_internal.average_ranks(cells float8[])
RETURNS float8[] LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE
SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN ARRAY(
        SELECT CASE WHEN value IS NOT NULL THEN (rank() OVER w + count(*) OVER w)::float8 / 2 END
        FROM unnest(cells) WITH ORDINALITY AS cell (value, place)
        WINDOW w AS (ORDER BY value)
        ORDER BY place);
END $$;

-- Deviations from the median under Tukey's weights; from the mean, unweighted, if the MAD is zero.
CREATE OR REPLACE FUNCTION omics_internal.biweights(cells float8[], max_p_outliers float8)
RETURNS float8[] LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE
SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    quantiles float8[];
    median float8;
    mad float8;
    mean float8;
BEGIN
    SELECT percentile_cont(ARRAY[max_p_outliers, 0.5, 1 - max_p_outliers])
           WITHIN GROUP (ORDER BY value)
    INTO quantiles FROM unnest(cells) AS value;
    median := quantiles[2];
    SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY abs(value - median)),
           sum(value - median) / count(value)
    INTO mad, mean FROM unnest(cells) AS value;
    IF mad = 0 THEN
        RETURN ARRAY(SELECT value - median - mean FROM unnest(cells) AS value);
    END IF;
    RETURN ARRAY(
        SELECT CASE WHEN abs(deviation) >= reach THEN 0
                    ELSE deviation * ((1 - deviation / reach) * (1 + deviation / reach)) ^ 2 END
        FROM (SELECT value - median,
                     greatest(9 * mad, 2 * CASE WHEN value < median THEN median - quantiles[1]
                                                ELSE quantiles[3] - median END)
              FROM unnest(cells) AS value) AS cell (deviation, reach));
END $$;

-- A variable's scores x, zero where the mask m is, and their n, L and Q.
-- With a partner, only the samples that both have count.
CREATE OR REPLACE FUNCTION omics_internal.correlation_scores(
    cells float8[], partner float8[], method text, max_p_outliers float8,
    OUT x float8[], OUT m float8[], OUT n float8, OUT l float8, OUT q float8)
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE COST 10000 SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    shift float8 := 0;
    largest float8;
    unit float8 := 1;
    negligible float8 := 0;
BEGIN
    IF partner IS NOT NULL THEN
        cells := ARRAY(SELECT CASE WHEN other <> 'NaN' THEN value END
                       FROM unnest(cells, partner) AS cell (value, other));
    END IF;
    cells := array_replace(cells, 'NaN', NULL);
    IF method = 'spearman' THEN
        cells := omics_internal.average_ranks(cells);
    END IF;
    IF method = 'bicor' THEN
        cells := omics_internal.biweights(cells, max_p_outliers);
    ELSE
        -- Without a shift, n Q - L² cancels when the mean dwarfs the spread.
        shift := (array_remove(cells, NULL))[1];
    END IF;
    -- An underflow is an error in SQL. A power of two changes no digit of r.
    SELECT max(abs(value - shift)) INTO largest FROM (SELECT unnest(cells)) AS cell (value);
    IF largest > 0 AND method IN ('pearson', 'bicor') THEN
        unit := 2 ^ least(-floor(ln(largest) / ln(2::float8)), 1000);
    END IF;
    IF largest > 1e-250 THEN
        negligible := largest * 1e-50;
    END IF;
    SELECT array_agg(score), array_agg(present), sum(present), sum(score), sum(score * score)
    INTO x, m, n, l, q
    FROM (SELECT CASE WHEN abs(value) > negligible THEN value * unit ELSE 0 END,
                 (value IS NOT NULL)::integer::float8
          FROM (SELECT unnest(cells) - shift) AS cell (value) LIMIT ALL) AS cell (score, present);
END $$;

-- Where each slab of samples starts. The claim of many rows is for the planner, whose statistics do
-- not know a new version: expecting one gene, it would not spread the self-join over workers.
CREATE OR REPLACE FUNCTION omics_internal.slabs(n_samples integer, size integer)
RETURNS SETOF integer LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE ROWS 10000
SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY SELECT generate_series(0, n_samples - 1, size);
END $$;

-- The scalar UDFs of the engine udf_i. The first is equation 1 of the PCA paper.
CREATE OR REPLACE FUNCTION omics_internal.correlation_from_nlq(
    n float8, l_a float8, l_b float8, q_ab float8, q_aa float8, q_bb float8)
RETURNS float8 LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN n >= 3 AND n * q_aa > l_a * l_a AND n * q_bb > l_b * l_b THEN
    greatest(-1, least(1, (n * q_ab - l_a * l_b)
                          / sqrt((n * q_aa - l_a * l_a) * (n * q_bb - l_b * l_b))))
END;

CREATE OR REPLACE FUNCTION omics_internal.covariance_from_nlq(
    n float8, l_a float8, l_b float8, q_ab float8)
RETURNS float8 LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN n >= 3 THEN (n * q_ab - l_a * l_b) / (n * (n - 1)) END;

-- The aggregate UDF of the engine udf_l: the sum of x yᵀ over the rows, row after row.
CREATE OR REPLACE FUNCTION omics_internal.add_outer_product(total float8[], x float8[], y float8[])
RETURNS float8[] LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    product CONSTANT float8[] := ARRAY(SELECT value * unnest(y) FROM unnest(x) AS value);
BEGIN
    IF total IS NULL THEN
        RETURN product;
    END IF;
    RETURN ARRAY(SELECT unnest(total) + unnest(product));
END $$;

CREATE OR REPLACE AGGREGATE omics_internal.sum_of_outer_products(x float8[], y float8[]) (
    SFUNC = omics_internal.add_outer_product, STYPE = float8[], PARALLEL = SAFE);
