"""The Broad Institute's GCT, versions 1.2 and 1.3."""

from collections.abc import Iterator

from pgomics.errors import InvalidData
from pgomics.readers.grid import Columns, Grid
from pgomics.readers.header import Table
from pgomics.readers.limits import check_shape
from pgomics.readers.matrix import GeneBlock, RawMatrix
from pgomics.readers.wide import read_genes_in_rows
from pgomics.text import counted

VERSIONS = ("#1.2", "#1.3")
_NO_ANNOTATION = ("-666", "na", "NA")


def read_gct(grid: Grid) -> RawMatrix:
    if len(grid.head) < 4:
        raise InvalidData(f"{grid.label} ends before its first gene", detail="It is truncated.")
    version, sizes, header = grid.take(3)
    declared = " ".join(sizes.cells).split()
    n_sizes = 2 if version.cells[0] == VERSIONS[0] else 4
    are_numbers = all(n.isdecimal() and len(n) < 19 for n in declared)
    if len(declared) not in (2, n_sizes) or not are_numbers:
        raise InvalidData(f"{grid.place(sizes.line)} must hold the table's {n_sizes} sizes")
    unstated = (1, 0) if n_sizes == 2 else (0, 0)
    n_genes, n_samples, n_gene_fields, n_sample_fields = (*map(int, declared), *unstated)[:4]
    check_shape(grid.label, n_genes, n_samples)
    names = header.cells[: header.width]
    if len(names) != 1 + n_gene_fields + n_samples or not n_samples:
        n_named = max(0, len(names) - 1 - n_gene_fields)
        raise InvalidData(
            f"{grid.place(header.line)} names {counted(n_named, 'sample')}"
            f" where {grid.row_word} {sizes.line} declares {n_samples:,}"
        )
    table = Table(grid, names, header.line, grid.take(min(n_sample_fields, 10_000)))
    for row in table.extra_rows:
        grid.check_width(row, len(names))
    columns = Columns(names, range(1 + n_gene_fields), range(1 + n_gene_fields, len(names)))
    matrix = read_genes_in_rows(table, columns, _NO_ANNOTATION)
    matrix.blocks = _counting(matrix.blocks, n_genes, grid.place(sizes.line))
    return matrix


def _counting(blocks: Iterator[GeneBlock], n_declared: int, place: str) -> Iterator[GeneBlock]:
    n_genes = 0
    for block in blocks:
        n_genes += len(block.genes)
        yield block
    if n_genes != n_declared:
        raise InvalidData(
            f"{place} declares {counted(n_declared, 'gene')}, but {n_genes:,} follow",
            detail="The file is truncated, or was edited.",
            hint="Fetch it again, or correct the count.",
        )
