"""Stores and reads the elementary matrices, or passes them in a statement's parameters."""

from typing import Literal

COLUMNS = "level, code, genes, gene_bitmaps, samples, sample_bitmaps"

FIND_QUANTIZATION = """\
SELECT id, method, amount, width, n_levels FROM omics_store.quantization
WHERE version = $1 AND request = $2 ORDER BY id DESC LIMIT 1"""

READ_LEVELS = """\
SELECT omics_internal.pack(array_agg(level ORDER BY level)) AS level,
       omics_internal.pack(array_agg(n_cells ORDER BY level)) AS n_cells,
       omics_internal.pack(array_agg(code ORDER BY level)) AS code,
       omics_internal.pack(array_agg(coalesce(lower, 'NaN') ORDER BY level)) AS lower,
       omics_internal.pack(array_agg(coalesce(upper, 'NaN') ORDER BY level)) AS upper
FROM omics_store.elementary_matrix WHERE quantization = $1"""

# Adds nothing if the version has gone meanwhile. Two serializable transactions that both fill the
# cache would conflict, so those do it only if asked to ($10).
ADD_QUANTIZATION = """\
INSERT INTO omics_store.quantization
    (version, request, method, amount, scope, scale, width, missing, n_levels)
SELECT id, $2, $3, $4::float8, $5, $6, $7::float8, $8, $9 FROM omics_store.version
WHERE id = $1 AND ($10 OR current_setting('transaction_isolation') <> 'serializable')
RETURNING id"""

# Duplicates, all but the newest $2 of version $1, and whatever has outlived its version.
EVICT = """\
DELETE FROM omics_store.quantization WHERE id = ANY (ARRAY(
    SELECT q.id FROM omics_store.quantization AS q
    WHERE q.owner = current_user
      AND (NOT EXISTS (SELECT FROM omics_store.version AS v WHERE v.id = q.version)
           OR q.version = $1 AND q.id NOT IN (
               SELECT max(id) FROM omics_store.quantization WHERE version = $1
               GROUP BY request ORDER BY 1 DESC LIMIT $2))
    FOR UPDATE SKIP LOCKED))"""


def stored_matrices(quantization: int) -> str:
    return (
        f"SELECT {COLUMNS}\n"
        f"FROM omics_store.elementary_matrix WHERE quantization = {quantization:d}"
    )


def given_matrices() -> str:
    """$1 and $2 are the levels and their codes.

    $3 to $6 describe the bitmaps by gene, and $7 to $10 those by sample: where each level's begin,
    whose they are, their bytes, and the length of each in bits.
    """
    return f"""\
SELECT i, ($1)[i] AS level, ($2)[i] AS code,
{_given_side("gene", "$3", "$4", "$5", "$6")},
{_given_side("sample", "$7", "$8", "$9", "$10")}
FROM generate_series(1, cardinality($1)) AS i"""


def _given_side(line: str, offsets: str, lines: str, payload: str, length: str) -> str:
    return f"""\
       ({lines})[({offsets})[i] + 1 : ({offsets})[i + 1]] AS {line}s,
       ARRAY(SELECT substring(joined.bits FROM generate_series(1, length(joined.bits), 8 * width)
                              FOR {length}::integer)
             FROM (SELECT width, ('x' || encode(substring(
                       {payload} FROM ({offsets})[i] * width + 1
                       FOR (({offsets})[i + 1] - ({offsets})[i]) * width), 'hex'))::varbit AS bits
                   FROM (SELECT ({length}::integer + 7) / 8 AS width) AS bytes
                   OFFSET 0) AS joined) AS {line}_bitmaps"""


def insert_matrices() -> str:
    """After the parameters of `given_matrices`: the quantization, the bounds, the cell counts."""
    return f"""\
INSERT INTO omics_store.elementary_matrix (quantization, lower, upper, centroid, n_cells, {COLUMNS})
SELECT $11, nullif(($12)[i], 'NaN'), nullif(($13)[i], 'NaN'), nullif(($14)[i], 'NaN'), ($15)[i],
       {COLUMNS}
FROM ({given_matrices()}) AS given"""


def read_matrices(quantization: int, line: Literal["gene", "sample"]) -> str:
    """The bitmaps of genes or of samples, as `array_send` gives them, less its header."""
    return f"""\
SELECT cardinality({line}s) AS n_bitmaps, omics_internal.pack({line}s) AS lines,
       substring(array_send({line}_bitmaps) FROM 21) AS bitmaps
FROM omics_store.elementary_matrix WHERE quantization = {quantization:d} ORDER BY level"""
