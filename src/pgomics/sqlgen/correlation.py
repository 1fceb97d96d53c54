"""The five correlation methods of the PCA paper, section 3.1, as SQL text.

Each method yields the *sums* of pairs `a`, `b` of variables, and `coefficients` applies equation 1
to them. Variables are numbered `h` from 0. Their scores `x` are zero in a missing cell, where the
mask `m` is 0 too, so that every sum over the shared samples is a sum of products.

`LIMIT ALL` keeps the planner from copying a subquery's long expressions into each place that uses
them. Unlike `OFFSET 0`, it allows a parallel plan.
"""

from collections.abc import Callable, Iterable, Sequence
from textwrap import indent
from typing import Literal, NamedTuple

from pgomics.sqlgen.quoting import literal

SqlEngineName = Literal["sql_v", "sql_i", "udf_i", "sql_l", "udf_l"]

# With its mask, a slab of samples stays within the 1,664 columns that a query may have.
SLAB = 500

# The factors of each sum, from the side of `a` and from the side of `b`.
_FACTORS = {
    "n": ("{m}", "{m}"),
    "l_a": ("{x}", "{m}"),
    "l_b": ("{m}", "{x}"),
    "q_ab": ("{x}", "{x}"),
    "q_aa": ("{x} * {x}", "{m}"),
    "q_bb": ("{m}", "{x} * {x}"),
}
# What the sums are if no cell is missing: only Q is then a matter of the pair.
_OF_ONE_VARIABLE = {"n": "a.n", "l_a": "a.l", "l_b": "b.l", "q_aa": "a.q", "q_bb": "b.q"}
# How many samples each variable has by itself; 0 for a constant one, which no subset will change.
_OWN = ["a.n * sign(a.q) AS own_a", "b.n * sign(b.q) AS own_b"]


class Source(NamedTuple):
    """The variables of one side. Positions are from 1; None means all of them in order."""

    stored: str
    by_gene: bool
    genes: Sequence[int] | None
    samples: Sequence[int] | None


class Job(NamedTuple):
    """`pairing` is a condition on `a.h` and `b.h`."""

    left: Source
    right: Source
    pairing: str
    width: int
    has_missing: bool
    method: str
    max_p_outliers: float

    @property
    def pair_sums(self) -> list[str]:
        return list(_FACTORS) if self.has_missing else ["q_ab"]

    @property
    def lean_width(self) -> int:
        """Variables per lean table. A join of two has about a thousand aggregates."""
        return 13 if self.has_missing else 32


def pairing(symmetric: bool, twins: Sequence[int] | None) -> str:
    """The upper triangle; or every pair, but for a variable with its twin on the right."""
    if symmetric:
        return "a.h < b.h"
    return "true" if twins is None else f"b.h <> ({_integers(twins)})[a.h + 1]"


def cells(source: Source) -> str:
    """The I-Horizontal form: `h` and its `cells`."""
    stored = f"({source.stored}) AS e"
    place = "e.position"
    if source.genes is not None:
        stored += f"\nJOIN unnest({_integers(source.genes)})"
        stored += " WITH ORDINALITY AS gene (position, place) USING (position)"
        place = "gene.place"
    row = "e.expression"
    if source.samples is not None:
        row = f"omics_internal.elements(e.expression, {_integers(source.samples)})"
    if source.by_gene:
        return f"SELECT {place}::integer - 1 AS h, {row} AS cells\nFROM {stored}"
    return (
        f"SELECT cell.place::integer - 1 AS h, array_agg(cell.value ORDER BY {place}) AS cells\n"
        f"FROM {stored},\n     unnest({row}) WITH ORDINALITY AS cell (value, place)\n"
        "GROUP BY cell.place"
    )


def scored(job: Job, source: Source, rows: range | None = None) -> str:
    """`h`, the arrays `x` and `m`, and the variable's own `n`, `l` and `q`."""
    where = "" if rows is None else f"\nWHERE given.h BETWEEN {rows.start} AND {rows.stop - 1}"
    return (
        f"SELECT given.h, scores.*\nFROM {_nested(cells(source))} AS given,\n"
        f"     {_scores(job, 'given.cells', 'NULL')} AS scores{where}"
    )


def vertical_sums(job: Job, rows: range) -> str:
    """SQL-Vertical: a row per cell, joined with itself by sample and aggregated."""
    # Else the planner may pair the genes first, and unnest their arrays again for each pair.
    vertical = "(SELECT h, cell.* FROM {}, unnest(x, m) WITH ORDINALITY cell (x, m, i) LIMIT ALL)"
    sums = (f"sum({_product(name, '')}) AS {name}" for name in job.pair_sums)
    pairs = (
        f"SELECT a.h AS a, b.h AS b,\n       {_listed(sums)}\n"
        f"FROM {vertical.format('left_side')} AS a\n"
        f"JOIN {vertical.format('right_side')} AS b\n"
        f"  ON a.i = b.i AND {job.pairing}\nGROUP BY a.h, b.h"
    )
    return (
        f"WITH left_side AS MATERIALIZED {_nested(scored(job, job.left, rows))},\n"
        f"right_side AS MATERIALIZED {_nested(scored(job, job.right))}\n"
        + _with_own_sums(job, pairs, "left_side", "right_side")
    )


def i_horizontal_sums(job: Job, rows: range) -> str:
    """SQL-I-Horizontal: a row per variable and a column per sample, joined with itself once.

    Samples beyond `SLAB` go into further rows, whose sums are added up. Joining on the slab even
    if there is one makes it an equi-join, which runs in parallel on every version.
    """
    samples = range(1, min(job.width, SLAB) + 1)
    slabs = job.width > SLAB
    sums = {}
    for name in _FACTORS:
        own = _OF_ONE_VARIABLE.get(name)
        if own and slabs:
            own = f"{own} * (a.slab = 0)::integer"
        if name not in job.pair_sums:
            sums[name] = own
            continue
        products = _wrapped((_product(name, sample) for sample in samples), " +")
        whole = f"a.n + b.n = {2 * job.width}"
        sums[name] = f"CASE WHEN {whole} THEN {own} ELSE\n{products} END" if own else products
    columns = [f"{expression} AS {name}".lstrip() for name, expression in sums.items()]
    joined = (
        f"SELECT a.h AS a, b.h AS b,\n       {_listed([*columns, *_OWN * job.has_missing])}\n"
        f"FROM {_nested(_wide(job, job.left, rows))} AS a\n"
        f"JOIN {_nested(_wide(job, job.right, None))} AS b\n"
        f"  ON a.slab = b.slab AND {job.pairing}\nLIMIT ALL"
    )
    if not slabs:
        return joined
    totals = ", ".join(f"sum({name}) AS {name}" for name in _FACTORS)
    keys = "a, b, own_a, own_b" if job.has_missing else "a, b"
    return f"SELECT {keys}, {totals}\nFROM {_nested(joined)} AS slabs\nGROUP BY {keys}"


def lean_table(job: Job, scored_table: str, first: int) -> str:
    """A part of the L-Horizontal form: a row per sample, and columns for a few variables."""
    columns = (
        f"max(cell.{kind}) FILTER (WHERE h = {first + column}) AS {kind}{column}"
        for kind in ("xm" if job.has_missing else "x")
        for column in range(job.lean_width)
    )
    return (
        f"SELECT {first} AS first, cell.i,\n       {_listed(columns)}\n"
        f"FROM {scored_table}, unnest(x, m) WITH ORDINALITY AS cell (x, m, i)\n"
        f"WHERE h BETWEEN {first} AND {first + job.lean_width - 1}\nGROUP BY cell.i"
    )


def l_horizontal_sums(
    job: Job, lean: str, others: Sequence[str], scored_tables: tuple[str, str], *, udf: bool
) -> str:
    """SQL-L-Horizontal, or UDF-L-Horizontal: one lean table joined with each of `others`."""
    columns = range(job.lean_width)

    def by_aggregates(name: str) -> str:
        sums = (f"sum({_product(name, a, b)})" for a in columns for b in columns)
        return f"ARRAY[\n{_wrapped(sums, ',')}]"

    def by_udf(name: str) -> str:
        rows = (
            f"ARRAY[{', '.join(_factor(factor, side, column) for column in columns)}]"
            for side, factor in zip("ab", _FACTORS[name], strict=True)
        )
        return "omics_internal.sum_of_outer_products(\n" + indent(",\n".join(rows), " " * 11) + ")"

    aggregate: Callable[[str], str] = by_udf if udf else by_aggregates
    stacked = "\nUNION ALL ".join(f"TABLE {table}" for table in others)
    blocks = (
        "SELECT a.first AS first_a, b.first AS first_b,\n"
        f"       {_listed(f'{aggregate(name)} AS {name}' for name in job.pair_sums)}\n"
        f"FROM {lean} AS a\nJOIN {_nested(stacked)} AS b USING (i)\nGROUP BY a.first, b.first"
    )
    names = ", ".join(job.pair_sums)
    pairs = (
        f"SELECT first_a + (cell.place::integer - 1) / {job.lean_width} AS a,\n"
        f"       first_b + mod(cell.place::integer - 1, {job.lean_width}) AS b, cell.*\n"
        f"FROM {_nested(blocks)} AS blocks,\n"
        f"     unnest({names}) WITH ORDINALITY AS cell ({names}, place)\nLIMIT ALL"
    )
    return f"{_with_own_sums(job, pairs, *scored_tables)}\nWHERE {job.pairing}"


def rescored_sums(job: Job) -> str:
    """The sums of the pairs in the arrays $1 and $2, each scored on its shared samples alone."""
    own = (f"{own} AS {name}" for name, own in _OF_ONE_VARIABLE.items())
    return (
        f"SELECT pair.a, pair.b, {', '.join(own)},\n"
        "       (SELECT sum(x * y) FROM unnest(a.x, b.x) AS cell (x, y)) AS q_ab\n"
        "FROM unnest($1, $2) AS pair (a, b)\n"
        f"JOIN {_nested(cells(job.left))} AS left_side ON left_side.h = pair.a\n"
        f"JOIN {_nested(cells(job.right))} AS right_side ON right_side.h = pair.b,\n"
        f"     {_scores(job, 'left_side.cells', 'right_side.cells')} AS a,\n"
        f"     {_scores(job, 'right_side.cells', 'left_side.cells')} AS b\nLIMIT ALL"
    )


def needs_rescoring(by_order: bool, cancellation: float, tiny_spread: float) -> str:
    """The pairs for which scores made on all of a variable's samples will not do."""
    sides = [
        f"n < own_{s}"
        + f" AND {1 - cancellation} * n * q_{s}{s} - l_{s} * l_{s} <= {tiny_spread}"
        * (not by_order)
        for s in "ab"
    ]
    return f"n >= 3 AND ({sides[0]}\n            OR {sides[1]})"


def coefficients(sums: str, method: str, rescore: str, min_abs_r: float, *, udf: bool) -> str:
    """Equation 1: `a`, `b`, `r`, `n`, the product of the standard deviations, and `rescore`."""
    # Biweights are deviations from the median, and are not centred again.
    l_a, l_b = ("0", "0") if method == "bicor" else ("l_a", "l_b")
    cross = f"(n * q_ab - {l_a} * {l_b})"
    spreads = [f"(n * q_aa - {l_a} * {l_a})", f"(n * q_bb - {l_b} * {l_b})"]
    varying = f"{spreads[0]} > 0 AND {spreads[1]} > 0"
    if method == "covariance":
        r = f"omics_internal.covariance_from_nlq(n, {l_a}, {l_b}, q_ab)"
        inline = f"CASE WHEN n >= 3 THEN {cross} / (n * (n - 1)) END"
    else:
        r = f"omics_internal.correlation_from_nlq(n, {l_a}, {l_b}, q_ab, q_aa, q_bb)"
        inline = (
            f"CASE WHEN n >= 3 AND {varying}\n"
            f"            THEN greatest(-1, least(1, {cross}\n"
            f"                 / sqrt({' * '.join(spreads)}))) END"
        )
    sd_product = "NULL::float8"
    if method in ("spearman", "covariance"):
        roots = " * ".join(f"sqrt{spread}" for spread in spreads)
        sd_product = f"CASE WHEN n >= 3 AND {varying}\n            THEN {roots} / (n * (n - 1)) END"
    r = r if udf else inline
    if rescore != "false":
        r = f"CASE WHEN NOT rescore THEN\n       {r} END"
    flagged = f"SELECT *, {rescore} AS rescore\nFROM {_nested(sums)} AS sums"
    query = (
        f"SELECT a, b,\n       {r} AS r,\n       n, {sd_product} AS sd_product, rescore\n"
        f"FROM {_nested(flagged)} AS flagged"
    )
    if not min_abs_r:
        return query
    return (
        f"SELECT *\nFROM {_nested(query)} AS pairs\nWHERE abs(r) >= {literal(min_abs_r)} OR rescore"
    )


def packed(query: str, columns: Iterable[str], n_partners: int) -> str:
    """One row of arrays. A pair's `key` is a · n_partners + b."""
    key = f"a::bigint * {n_partners} + b"
    arrays = [
        f"omics_internal.pack(array_agg({key})) AS key",
        f"omics_internal.pack(array_agg({key}) FILTER (WHERE rescore)) AS rescore",
        *(f"omics_internal.pack(array_agg(coalesce({name}, 'NaN'))) AS {name}" for name in columns),
    ]
    return f"SELECT {_listed(arrays)}\nFROM {_nested(query)} AS result"


def _wide(job: Job, source: Source, rows: range | None) -> str:
    slabs = job.width > SLAB
    columns = (
        f"coalesce({kind}[slab + {sample}], 0) AS {kind}{sample}"
        if slabs
        else f"{kind}[{sample}] AS {kind}{sample}"
        for kind in ("xm" if job.has_missing else "x")
        for sample in range(1, min(job.width, SLAB) + 1)
    )
    return (
        f"SELECT h, slab, n, l, q,\n{_wrapped(columns, ',')}\n"
        f"FROM {_nested(scored(job, source, rows))} AS scored,\n"
        f"     omics_internal.slabs({job.width}, {SLAB}) AS slab\nLIMIT ALL"
    )


def _with_own_sums(job: Job, pairs: str, left: str, right: str) -> str:
    """Joins the sums of pairs to those of their two variables."""
    sums = [
        f"pairs.{name}" if name in job.pair_sums else f"{_OF_ONE_VARIABLE[name]} AS {name}"
        for name in _FACTORS
    ]
    return (
        f"SELECT pairs.a, pairs.b, {', '.join([*sums, *_OWN * job.has_missing])}\n"
        f"FROM {_nested(pairs)} AS pairs\n"
        f"JOIN {left} AS a ON a.h = pairs.a\nJOIN {right} AS b ON b.h = pairs.b"
    )


def _scores(job: Job, own: str, partner: str) -> str:
    options = f"{literal(job.method)}, {literal(job.max_p_outliers)}"
    return f"omics_internal.correlation_scores({own}, {partner}, {options})"


def _product(name: str, column: int | str, other_column: int | None = None) -> str:
    of_a, of_b = _FACTORS[name]
    other = column if other_column is None else other_column
    return f"{_factor(of_a, 'a', column)} * {_factor(of_b, 'b', other)}"


def _factor(template: str, side: str, column: int | str) -> str:
    return template.format(x=f"{side}.x{column}", m=f"{side}.m{column}")


def _integers(values: Sequence[int]) -> str:
    return f"'{{{','.join(map(str, values))}}}'::integer[]"


def _nested(query: str) -> str:
    return f"(\n{indent(query, '    ')}\n)"


def _listed(columns: Iterable[str]) -> str:
    return ",\n       ".join(columns)


def _wrapped(terms: Iterable[str], separator: str) -> str:
    """Four terms to a line."""
    listed = list(terms)
    lines = (f"{separator} ".join(listed[i : i + 4]) for i in range(0, len(listed), 4))
    return indent(f"{separator}\n".join(lines), " " * 7)
