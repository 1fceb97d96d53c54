"""The queries of the SVD that read every row of X: XᵀX, XV, deflation and transposition.

A row's array is spread over columns x1, x2, … first, since a column is read several times faster
than an array element. Each LIMIT ALL keeps the planner from undoing that. Unlike OFFSET 0 it
leaves a parallel plan possible, and for the same reason the queries take no parameters.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from textwrap import indent

from pgomics.sqlgen.quoting import literal

TABLE = "(position integer, entries float8[]) WITH (toast_tuple_target = 8160)"
# PostgreSQL allows 1,664 columns in a query.
WIDEST_ROW = 1_500
# PostgreSQL raises an error on underflow, so what is this small against its matrix becomes zero.
_NEGLIGIBLE = 1e-40


@dataclass(frozen=True)
class RowSource:
    """`query` gives a position and its entries; `cell(j)` is the value in zero-based column j."""

    query: str
    width: int
    cell: Callable[[int], str] = lambda column: f"entries[{column + 1}]"


def table_rows(table: str, width: int) -> RowSource:
    # The slice fetches a long array once, where a subscript would fetch it every time.
    return RowSource(f"SELECT position, entries[:] FROM {table}", width)


def genes_centered(
    stored: str, positions: Sequence[int] | None, width: int, scale: bool, least_cv: float
) -> RowSource:
    """Each gene less its mean. One whose sd is at most `least_cv` of its mean is all zero."""
    weight = f"CASE WHEN sd / {least_cv!r} > abs(mean) THEN {'1 / sd' if scale else 1} ELSE 0 END"
    return RowSource(
        _stored(stored, positions, f", mean,\n       {weight}::float8 AS weight"),
        width,
        lambda column: f"(entries[{column + 1}] - mean) * weight",
    )


def samples_centered(
    stored: str,
    positions: Sequence[int] | None,
    centers: Sequence[float],
    weights: Sequence[float],
) -> RowSource:
    return RowSource(
        _stored(stored, positions, ""),
        len(centers),
        lambda j: f"(entries[{j + 1}] - {literal(centers[j])}) * {literal(weights[j])}",
    )


def _stored(stored: str, positions: Sequence[int] | None, extra: str) -> str:
    chosen = ""
    if positions is not None:
        chosen = f"\nWHERE position = ANY ('{{{','.join(map(str, positions))}}}'::integer[])"
    return f"SELECT position, expression[:] AS entries{extra}\nFROM ({stored}) AS stored{chosen}"


def flushed(source: RowSource, typical: float) -> RowSource:
    """The same rows, with no cell so far below the `typical` one that its square underflows."""
    least = f"{_NEGLIGIBLE * typical:.0e}"
    return RowSource(source.query, source.width, lambda j: f"{source.cell(j)} + {least} - {least}")


def transposed(source: RowSource, height: int) -> RowSource:
    """Unpivot to a row per cell, then pivot by the other subscript."""
    return RowSource(
        f"""\
SELECT cell.j::integer AS position, array_agg(cell.value ORDER BY source.position) AS entries
FROM {_subquery(source.query)} AS source,
unnest({_array(source)}) WITH ORDINALITY AS cell (value, j)
GROUP BY cell.j""",
        height,
    )


def gram_tile(source: RowSource, first: range, second: range) -> tuple[str, list[tuple[int, int]]]:
    """The entries of XᵀX in these rows and columns, less the lower triangle, and their places."""
    pairs = [(a, b) for a in first for b in second if a <= b]
    sums = _wrapped([f"sum(x{a + 1} * x{b + 1})" for a, b in pairs], ",", per_line=5)
    columns = _spread(source, sorted({*first, *second}))
    return f"SELECT omics_internal.pack(ARRAY[\n{sums}\n]) AS sums\nFROM {columns} AS x", pairs


def row_products(source: RowSource, vectors: Sequence[Sequence[float]]) -> str:
    """Each row's position, followed by its product with each vector, all in one packed value.

    As in the paper, a product is a sum along the row, which is faster than an aggregate.
    """
    names = [f"w{c}" for c in range(1, len(vectors) + 1)]
    if source.width <= WIDEST_ROW:
        products = _tile_products(source, range(source.width), vectors)
    else:
        shared = RowSource("SELECT * FROM wide", source.width, source.cell)
        parts = "\nUNION ALL\n".join(
            _tile_products(shared, tile, vectors) for tile in tiles(source.width, WIDEST_ROW)
        )
        products = (
            f"WITH wide AS {_subquery(source.query)}\n"
            f"SELECT position, {', '.join(f'sum({name}) AS {name}' for name in names)}\n"
            f"FROM {_subquery(parts)} AS tiles\nGROUP BY position"
        )
    return (
        f"SELECT string_agg(omics_internal.pack(ARRAY[position, {', '.join(names)}]), '')"
        f" AS products\nFROM {_subquery(products)} AS products"
    )


def deflated(source: RowSource, vectors: Sequence[Sequence[float]]) -> RowSource:
    """X − XVVᵀ, for orthonormal `vectors`."""

    def cell(j: int) -> str:
        return f"x{j + 1} - (\n{_row_sum('w', [v[j] for v in vectors], range(len(vectors)))})"

    products = _tile_products(source, range(source.width), vectors, kept="x.*")
    return RowSource(products, source.width, cell)


def store(source: RowSource, table: str) -> str:
    return f"""\
WITH stored AS (
INSERT INTO {table} (position, entries)
SELECT position, {_array(source)}
FROM {_subquery(source.query)} AS source
RETURNING position
)
SELECT count(*) AS n_rows FROM stored"""


def tiles(length: int, size: int) -> list[range]:
    return [range(start, min(start + size, length)) for start in range(0, length, size)]


def _tile_products(
    source: RowSource, tile: range, vectors: Sequence[Sequence[float]], kept: str = "position"
) -> str:
    sums = ",\n".join(
        f"{_row_sum('x', vector, tile)} AS w{c}" for c, vector in enumerate(vectors, 1)
    )
    return f"SELECT {kept},\n{sums}\nFROM {_spread(source, tile)} AS x"


def _row_sum(prefix: str, weights: Sequence[float], columns: range) -> str:
    least = _NEGLIGIBLE * max(_NEGLIGIBLE**2, *map(abs, weights))
    terms = [f"{prefix}{j + 1} * {literal(weights[j])}" for j in columns if abs(weights[j]) > least]
    return _wrapped(terms or ["0::float8"], " +", per_line=2)


def _spread(source: RowSource, columns: Iterable[int]) -> str:
    cells = ",\n".join(f"       {source.cell(j)} AS x{j + 1}" for j in columns)
    return _subquery(f"SELECT position,\n{cells}\nFROM {_subquery(source.query)} AS source")


def _array(source: RowSource) -> str:
    cells = _wrapped([source.cell(j) for j in range(source.width)], ",", per_line=1)
    return f"ARRAY[\n{cells}\n]"


def _subquery(query: str) -> str:
    return f"(\n{indent(query, '    ')}\n    LIMIT ALL\n)"


def _wrapped(terms: Sequence[str], operator: str, per_line: int) -> str:
    lines = (f"{operator} ".join(terms[i : i + per_line]) for i in range(0, len(terms), per_line))
    return indent(f"{operator}\n".join(lines), "    ")
