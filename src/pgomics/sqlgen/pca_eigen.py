"""The symmetric eigenproblem as queries: Householder reflections, then shifted QR sweeps.

A = TBTᵀ and B = QΛQᵀ, so V = TQ. T and Q are not multiplied out: the work tables record each
reflection and rotation, which are then replayed on the wanted columns of the identity.
"""

from typing import NamedTuple


class Tables(NamedTuple):
    #: Row i of the block that is left before `step`. Row `step` itself defines that reflection.
    reduction: str
    #: B after each sweep. The off-diagonal ends in a zero, so both arrays have n entries.
    bands: str
    rotations: str
    vectors: str


COLUMNS = Tables(
    reduction="step integer, i integer, entries float8[]",
    bands="sweep integer PRIMARY KEY, diagonal float8[], off_diagonal float8[]",
    rotations="sweep integer, i integer, cosine float8, sine float8",
    vectors="j integer, eigenvalue float8, entries float8[]",
)


def outline(tables: Tables) -> list[tuple[str, str]]:
    """The purpose and text of each statement, in the order of first use."""
    created = [
        (f"work table {table}", f"CREATE TEMPORARY TABLE {table} ({columns})")
        for table, columns in zip(tables, COLUMNS, strict=True)
    ]
    return [
        *created,
        ("store the Gram matrix", load(tables)),
        ("Householder reflections, repeated", householder_steps(tables)),
        ("the tridiagonal matrix", collect_bands(tables)),
        ("a QR sweep, repeated until it returns no row", qr_sweep(tables)),
        ("the wanted columns of Q", rotate_identity(tables)),
        ("V = TQ", reflect_vectors(tables)),
        ("S, and V / S", read_singular_values(tables)),
    ]


def load(tables: Tables) -> str:
    """$1 is the matrix of order $2, row by row. It is stored in units of $3."""
    return f"""\
INSERT INTO {tables.reduction} (step, i, entries)
SELECT 1, i, ARRAY(SELECT omics_internal.in_units(unnest(($1)[(i - 1) * $2 + 1 : i * $2]), $3))
FROM generate_series(1, $2) AS i"""


def householder_steps(tables: Tables) -> str:
    """Steps $1 up to $2. With p = 2Av and w = p − (vᵀp)v, PAP is the update A − vwᵀ − wvᵀ."""
    return f"""\
WITH RECURSIVE reduction (step, i, entries) AS (
    SELECT step, i, entries FROM {tables.reduction} WHERE step = $1
    UNION ALL (
        WITH a AS (
            SELECT step, i, entries[2:] AS entries FROM reduction WHERE step < $2
        ), v AS MATERIALIZED (
            SELECT omics.householder_vector(entries) AS v FROM a WHERE i = step
        ), p AS MATERIALIZED (
            SELECT array_agg(2 * omics_internal.dot(entries, v) ORDER BY i) AS p
            FROM v, a WHERE i > step
        ), w AS MATERIALIZED (
            SELECT v, omics_internal.subtract(p, omics_internal.dot(v, p), v) AS w FROM v, p
        )
        SELECT step + 1, i, ARRAY(
            SELECT omics_internal.flush(unnest(entries) - (v_i * unnest(w) + w_i * unnest(v))))
        FROM (SELECT a.*, v, w, v[i - step] AS v_i, w[i - step] AS w_i
              FROM w, a WHERE i > step OFFSET 0) AS trailing_rows
    )
)
INSERT INTO {tables.reduction} (step, i, entries)
SELECT step, i, entries FROM reduction WHERE step > $1 AND (i = step OR step = $2)"""


def collect_bands(tables: Tables) -> str:
    """B. Reflecting a step's own row leaves the off-diagonal entry, followed by zeros."""
    return f"""\
INSERT INTO {tables.bands} (sweep, diagonal, off_diagonal)
SELECT 0, array_agg(entries[1] ORDER BY i),
       array_agg(coalesce((omics_internal.reflect(
           entries[2:], omics.householder_vector(entries[2:])))[1], 0) ORDER BY i)
FROM {tables.reduction}
WHERE i = step"""


def load_bands(tables: Tables) -> str:
    """B itself, as its diagonal $1 and off-diagonal $2, in units of $3."""
    return f"""\
INSERT INTO {tables.bands} (sweep, diagonal, off_diagonal)
VALUES (0, ARRAY(SELECT omics_internal.in_units(unnest($1), $3)),
        ARRAY(SELECT omics_internal.in_units(unnest($2), $3)) || 0::float8)"""


def qr_sweep(tables: Tables) -> str:
    """Sweep $1: B − μI = QR, then RQ + μI, on the last block that is not yet diagonal.

    An off-diagonal entry of at most $2 counts as zero. The shift μ is Wilkinson's, or
    $4 in units of $5 if $3.
    Returns the last row of the block, or no row once B is diagonal.
    """
    return f"""\
WITH RECURSIVE band AS MATERIALIZED (
    SELECT diagonal[:] AS d, off_diagonal[:] AS e FROM {tables.bands} WHERE sweep = $1 - 1
), coupling AS (
    SELECT i::integer, abs(entry) > $2 AS coupled
    FROM unnest((SELECT e FROM band)) WITH ORDINALITY AS entries (entry, i)
), block AS MATERIALIZED (
    SELECT d, e, last,
           (SELECT coalesce(max(i), 0) + 1 FROM coupling WHERE NOT coupled AND i < last) AS first,
           CASE WHEN $3 THEN omics_internal.in_units($4, $5)
                ELSE omics.wilkinson_shift(d[last - 1], e[last - 1], d[last]) END AS shift
    FROM band, (SELECT max(i) + 1 FROM coupling WHERE coupled) AS deflation (last)
    WHERE last IS NOT NULL
), chase (i, cosine, sine, pivot, diagonal, left_of_diagonal) AS (
    SELECT first - 1, 1::float8, 0::float8, d[first] - shift, NULL::float8, NULL::float8 FROM block
    UNION ALL
    -- A rotation clears the entry below the pivot. It changes two rows and no others.
    SELECT i + 1, turn.cosine, turn.sine,
           omics_internal.flush(turn.cosine * below - turn.sine * beside),
           chase.cosine * pivot + turn.sine * (turn.cosine * beside + turn.sine * below) + shift,
           chase.sine * turn.r
    FROM block, chase,
         LATERAL (SELECT CASE WHEN i + 1 < last THEN e[i + 1] ELSE 0 END) AS cleared (entry),
         LATERAL (SELECT chase.cosine * entry, coalesce(d[i + 2] - shift, 0))
             AS next_column (beside, below),
         omics.givens_rotation(pivot, entry) AS turn
    WHERE i < last
), recorded AS (
    INSERT INTO {tables.rotations} (sweep, i, cosine, sine)
    SELECT $1, i, cosine, sine FROM block, chase WHERE i BETWEEN first AND last - 1
), swept AS (
    INSERT INTO {tables.bands} (sweep, diagonal, off_diagonal)
    SELECT $1,
           d[:first - 1]
           || ARRAY(SELECT omics_internal.flush(diagonal) FROM chase WHERE i >= first ORDER BY i)
           || d[last + 1:],
           e[:first - 1]
           || ARRAY(SELECT omics_internal.flush(left_of_diagonal) FROM chase
                    WHERE i > first ORDER BY i)
           || e[last:]
    FROM block
)
SELECT last FROM block"""


def read_bands(tables: Tables) -> str:
    """The latest B, times $1."""
    return f"""\
SELECT omics_internal.pack(ARRAY(SELECT unnest(diagonal) * $1)) AS diagonal,
       omics_internal.pack(ARRAY(SELECT unnest(off_diagonal) * $1)) AS off_diagonal
FROM (SELECT * FROM {tables.bands} ORDER BY sweep DESC LIMIT 1) AS latest"""


def rotate_identity(tables: Tables) -> str:
    """$1 columns of Q: those of the largest eigenvalues if $2, else the first."""
    return f"""\
WITH latest AS (
    SELECT diagonal FROM {tables.bands} ORDER BY sweep DESC LIMIT 1
), wanted AS (
    SELECT row_number() OVER (ORDER BY CASE WHEN $2 THEN eigenvalue END DESC, i) AS j,
           i, eigenvalue, cardinality(diagonal) AS n
    FROM latest, unnest(diagonal) WITH ORDINALITY AS spectrum (eigenvalue, i)
), turns AS MATERIALIZED (
    SELECT array_agg(i) AS rows, array_agg(cosine) AS cosines, array_agg(sine) AS sines
    FROM (SELECT * FROM {tables.rotations} ORDER BY sweep DESC, i DESC) AS last_first
)
INSERT INTO {tables.vectors} (j, eigenvalue, entries)
SELECT j, eigenvalue, omics_internal.rotate(
           ARRAY(SELECT (m = i)::integer::float8 FROM generate_series(1, n) AS m),
           rows, cosines, sines)
FROM turns, wanted
WHERE j <= $1"""


def reflect_vectors(tables: Tables) -> str:
    """T times the stored vectors $1 to $2, a reflection at a time: P₁(P₂(⋯ q))."""
    return f"""\
WITH RECURSIVE reflections AS MATERIALIZED (
    SELECT step, omics.householder_vector(entries[2:]) AS v FROM {tables.reduction} WHERE i = step
), reflected (j, step, entries) AS (
    SELECT j, cardinality(entries), entries[:] FROM {tables.vectors} WHERE j BETWEEN $1 AND $2
    UNION ALL
    SELECT j, p.step, entries[:p.step] || omics_internal.reflect(entries[p.step + 1:], v)
    FROM reflected JOIN reflections AS p ON p.step = reflected.step - 1
)
UPDATE {tables.vectors} AS vectors SET entries = reflected.entries
FROM reflected
WHERE reflected.j = vectors.j AND reflected.step = 1"""


def read_vectors(tables: Tables) -> str:
    return f"""\
SELECT string_agg(omics_internal.pack(entries), '' ORDER BY j) AS vectors FROM {tables.vectors}"""


def read_singular_values(tables: Tables) -> str:
    """S, and the weights VS⁻¹ that give U from X. The matrix was stored in units of $1."""
    return f"""\
SELECT omics_internal.pack(array_agg(s ORDER BY j)) AS singular_values,
       string_agg(omics_internal.pack(ARRAY(SELECT unnest(entries) / s)), '' ORDER BY j) AS weights
FROM {tables.vectors}, sqrt(eigenvalue * $1) AS s"""
