"""The bicluster searches as set-based SQL over the bitmaps.

Each statement yields biclusters as two bitmaps, `genes` and `samples`. Positions count from 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import indent


@dataclass(frozen=True)
class Search:
    """`matrices` is a query for the elementary matrices; `offset` relates two codes, {} and {}."""

    matrices: str
    offset: str
    n_genes: int
    n_samples: int
    min_genes: int
    min_samples: int
    genes: Sequence[int]
    samples: Sequence[int]

    def enough_genes(self, bitmap: str) -> str:
        return _enough(bitmap, self.min_genes, self.genes, self.n_genes)

    def enough_samples(self, bitmap: str) -> str:
        return _enough(bitmap, self.min_samples, self.samples, self.n_samples)

    def only_sample(self, position: str) -> str:
        return f"set_bit(0::bit({self.n_samples}), {position} - 1, 1)"


RATIO = "{}::float8 / {}"


def difference(mask: int) -> str:
    return f"({{}} - {{}}) & {mask}"


def algorithm_2(search: Search) -> str:
    """Constant values."""
    return _statement(search, _algorithm_2(search, "gene_bitmap", "sample_bitmap"))


def algorithm_3(search: Search) -> str:
    """Constant values on columns."""
    return _statement(search, _algorithm_3(search, "sample_bitmap"))


def algorithm_4(search: Search) -> str:
    """Constant values on rows."""
    return _statement(search, _algorithm_4(search, "gene_bitmap", "sample_bitmap"))


def approach_1(search: Search, gene: int, first_partner: int, samples: Sequence[int]) -> str:
    """Subtract a gene and each of `samples`. A bicluster through both is then constant, at zero."""
    listed = ", ".join(map(str, samples))
    zeros = {
        "zero_row": f"""\
-- Each reference sample has one elementary matrix that matters, so it stands in for the level.
SELECT reference AS level, r.samples
FROM z_row AS r JOIN unnest(ARRAY[{listed}]) AS reference
  ON get_bit(r.samples, reference - 1) = 1""",
        "zero_column": f"""\
SELECT a.sample AS level, b.sample, bit_or(a.genes & b.genes) AS genes
FROM z_column AS a JOIN z_column AS b USING (level)
WHERE a.sample IN ({listed})
GROUP BY a.sample, b.sample""",
    }
    less_gene = _less_gene(search, gene, first_partner)
    return _statement(search, less_gene | zeros | _algorithm_2(search, *zeros))


def approach_2(search: Search, sample: int) -> str:
    """Subtract a sample. A bicluster through it then has constant columns."""
    less_sample = f"""\
SELECT b.sample, bit_or(a.genes & b.genes) AS genes
FROM sample_bitmap AS a, sample_bitmap AS b
WHERE a.sample = {sample}
GROUP BY b.sample, {search.offset.format("b.code", "a.code")}
HAVING {search.enough_genes("bit_or(a.genes & b.genes)")}"""
    return _statement(search, {"z_column": less_sample} | _algorithm_3(search, "z_column"))


def approach_3(search: Search, gene: int, first_partner: int) -> str:
    """Subtract a gene. A bicluster through it then has constant rows (Property 1)."""
    less_gene = _less_gene(search, gene, first_partner)
    return _statement(search, less_gene | _algorithm_4(search, *less_gene))


def closure(search: Search, sample: int, *, flat_genes: bool, flat_samples: bool) -> str:
    """Close the gene bitmaps under intersection, by Close-by-One.

    Finds the biclusters whose first sample is `sample` or, if samples are required, that hold it.
    """
    root = "a.level" if flat_samples else "0"
    comparable = "a.level = b.level" if flat_genes else "true"
    earlier = "false" if search.samples else f"sample < {sample}"
    stride = 8 * -(-search.n_genes // 8)
    bitmap = (
        f"substring((SELECT bits FROM lookup) FROM ({{}} - 1) * {stride} + 1 FOR {search.n_genes})"
    )
    sample_bit = search.only_sample("(SELECT samples FROM lookup)[id]")
    item = f"""\
-- The genes that keep one offset between the reference sample and another. Those of earlier
-- samples come first, then the reference sample's own, then the rest, the rarest first.
SELECT row_number() OVER (
           ORDER BY root, NOT {earlier}, sample <> {sample}, bit_count(genes))::integer AS id,
       root, sample, genes
FROM (SELECT {root} AS root, b.sample, bit_or(a.genes & b.genes) AS genes
      FROM sample_bitmap AS a JOIN sample_bitmap AS b ON {comparable}
      WHERE a.sample = {sample}
      GROUP BY 1, 2, {search.offset.format("b.code", "a.code")}) AS agreeing
WHERE {search.enough_genes("genes")}"""
    lookup = """\
-- End to end in one value, an item's bitmap is found by arithmetic, with no join.
SELECT ('x' || string_agg(encode(substring(varbit_send(genes) FROM 5), 'hex'), ''
                          ORDER BY id))::varbit AS bits,
       array_agg(sample ORDER BY id) AS samples
FROM item"""
    node = f"""\
SELECT ~0::bit({search.n_genes})::varbit AS genes, 0::bit({search.n_samples})::varbit AS samples,
       array_agg(id) AS items, array_agg(id) FILTER (WHERE sample = {sample}) AS branches
FROM item GROUP BY root
UNION ALL
SELECT child.genes::varbit, (node.samples | met.samples)::varbit, met.items, met.branches
FROM node, unnest(node.branches) AS branch,
LATERAL (SELECT genes, bit_count(genes) AS size
         FROM (SELECT node.genes & {bitmap.format("branch")} AS genes
               OFFSET 0) AS narrowed OFFSET 0) AS child,
LATERAL (SELECT min(id) FILTER (WHERE shared = size) AS first_whole,
                bit_or({sample_bit})
                    FILTER (WHERE shared = size) AS samples,
                bit_or({sample_bit})
                    FILTER (WHERE id >= branch) AS reach,
                array_agg(id) FILTER (WHERE shared < size) AS items,
                array_agg(id) FILTER (WHERE shared < size AND id > branch) AS branches
         FROM (SELECT id, bit_count(child.genes & {bitmap.format("id")}) AS shared
               FROM (SELECT unnest(node.items) AS id) AS ids OFFSET 0) AS counted
         WHERE shared >= {search.min_genes}) AS met
-- If an earlier item holds all these genes, its branch has found them.
WHERE met.first_whole = branch AND {search.enough_samples("node.samples | met.reach")}"""
    found = "SELECT genes, samples FROM node"
    return _statement(search, {"item": item, "lookup": lookup, "node": node, "found": found})


def packed(statement: str, limit: int) -> str:
    """The first rows of a search as one value: each bitmap is its length, then its bytes."""
    return f"""\
SELECT string_agg(varbit_send(genes) || varbit_send(samples), '') AS packed
FROM ({statement}\nLIMIT {limit:d}) AS first_rows"""


def _algorithm_2(search: Search, rows: str, columns: str) -> dict[str, str]:
    return {
        "principal": f"""\
SELECT row_number() OVER () AS id, level, samples
FROM (SELECT DISTINCT level, samples FROM {rows}
      WHERE {search.enough_samples("samples")}) AS distinct_rows""",
        "found": f"""\
-- Equation 15 for all genes at once: a row contains the principal row if each column has it.
SELECT bit_and(c.genes) AS genes, bit_and(p.samples) AS samples
FROM principal AS p JOIN {columns} AS c
  ON c.level = p.level AND get_bit(p.samples, c.sample - 1) = 1
GROUP BY p.id""",
    }


def _algorithm_3(search: Search, columns: str) -> dict[str, str]:
    return {
        "principal": f"""\
SELECT row_number() OVER () AS id, position(B'1' IN genes) AS first, genes
FROM (SELECT DISTINCT genes FROM {columns}
      WHERE {search.enough_genes("genes")}) AS distinct_columns""",
        "candidate": f"""\
-- Of each sample, only the column with the first gene can contain the others.
SELECT first, c.sample, c.genes
FROM (SELECT DISTINCT first FROM principal) AS firsts
JOIN {columns} AS c ON get_bit(c.genes, first - 1) = 1""",
        "found": f"""\
-- Equation 19.
SELECT bit_and(p.genes) AS genes, bit_or({search.only_sample("c.sample")}) AS samples
FROM principal AS p JOIN candidate AS c ON c.first = p.first AND p.genes & c.genes = p.genes
GROUP BY p.id""",
    }


def _algorithm_4(search: Search, rows: str, columns: str) -> dict[str, str]:
    return {
        "principal": f"""\
SELECT row_number() OVER () AS id, position(B'1' IN samples) AS first, samples
FROM (SELECT DISTINCT samples FROM {rows}
      WHERE {search.enough_samples("samples")}) AS distinct_rows""",
        "agreement": f"""\
-- The genes that have the same level, whichever it is, in two samples.
SELECT a.sample AS first, b.sample, bit_or(a.genes & b.genes) AS genes
FROM {columns} AS a JOIN {columns} AS b ON a.level = b.level AND a.sample <= b.sample
WHERE a.sample = ANY (ARRAY(SELECT DISTINCT first FROM principal))
GROUP BY a.sample, b.sample""",
        "found": """\
-- Equation 23 for all genes at once: each sample of the principal row agrees with its first.
SELECT bit_and(a.genes) AS genes, bit_and(p.samples) AS samples
FROM principal AS p JOIN agreement AS a
  ON a.first = p.first AND get_bit(p.samples, a.sample - 1) = 1
GROUP BY p.id""",
    }


def _less_gene(search: Search, gene: int, first_partner: int) -> dict[str, str]:
    """The rows and columns of Z = A − Y, where each row of Y is the reference gene."""
    return {
        "z_row": f"""\
SELECT bit_or(n.samples & g.samples) AS samples
FROM gene_bitmap AS n, (SELECT * FROM gene_bitmap WHERE gene = {gene} OFFSET 0) AS g
WHERE n.gene >= {first_partner} AND bit_count(n.samples & g.samples) > 0
GROUP BY n.gene, {search.offset.format("n.code", "g.code")}
HAVING {search.enough_samples("bit_or(n.samples & g.samples)")}""",
        "z_column": f"""\
SELECT {search.offset.format("c.code", "g.code")} AS level, sample, c.genes
FROM sample_bitmap AS c JOIN sample_bitmap AS g USING (sample)
WHERE get_bit(g.genes, {gene - 1}) = 1""",
    }


def _statement(search: Search, steps: dict[str, str]) -> str:
    """Name each step for those after it. The last is `found`."""
    steps = {
        "elementary_matrix": search.matrices,
        "gene_bitmap": "SELECT level, code, unnest(genes) AS gene, unnest(gene_bitmaps) AS samples"
        "\nFROM elementary_matrix",
        "sample_bitmap": "SELECT level, code, unnest(samples) AS sample,"
        " unnest(sample_bitmaps) AS genes\nFROM elementary_matrix",
    } | steps
    # Materialized, a step runs once however badly the planner guesses the size of an array.
    named = ",\n".join(
        f"{name} AS {'' if name in ('elementary_matrix', 'found') else 'MATERIALIZED '}(\n"
        f"{indent(query, '    ')})"
        for name, query in steps.items()
    )
    return f"""\
WITH RECURSIVE {named}
SELECT genes::varbit, samples::varbit FROM found
WHERE {search.enough_genes("genes")} AND {search.enough_samples("samples")}"""


def _enough(bitmap: str, least: int, required: Sequence[int], length: int) -> str:
    condition = f"bit_count({bitmap}) >= {least:d}"
    if not required:
        return condition
    ones = set(required)
    mask = "".join("01"[position in ones] for position in range(1, length + 1))
    return f"{condition} AND bit_count(({bitmap}) & B'{mask}') = {len(ones)}"
