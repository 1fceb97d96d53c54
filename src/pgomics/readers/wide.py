"""Tables with a row for each gene, or a row for each sample."""

from collections.abc import Collection, Iterator, Sequence

from pgomics.errors import quoted_list
from pgomics.readers.closing import without_closing_rows
from pgomics.readers.grid import Columns, Grid
from pgomics.readers.header import Table
from pgomics.readers.limits import check_shape
from pgomics.readers.matrix import Annotations, GeneBlock, RawMatrix, extend_annotations, gene_block
from pgomics.readers.names import unique_names
from pgomics.readers.spool import SampleSpool
from pgomics.readers.vocabulary import COUNTER_ROWS, SAMPLE_WORDS


def read_genes_in_rows(
    table: Table, columns: Columns, no_annotation: Collection[str] = ()
) -> RawMatrix:
    """`no_annotation` is how the format writes an annotation that has no value."""
    table.grid.settle_decimal_mark(columns)
    return RawMatrix(
        table.grid.label,
        [table.names[column] for column in columns.values],
        _named_rows(table, columns, no_annotation),
        _column_annotations(table, columns, no_annotation),
    )


def read_samples_in_rows(table: Table, columns: Columns) -> RawMatrix:
    grid = table.grid
    genes = [table.names[column] for column in columns.values]
    samples: list[str] = []
    traits: Annotations = {}
    spool = SampleSpool(grid.reading)
    rows = without_closing_rows(_named_rows(table, columns, ()), grid.reading)
    for names, values, annotations in rows:
        extend_annotations(traits, len(samples), annotations, len(names))
        samples += names
        check_shape(grid.label, len(genes), len(samples))
        spool.add(values.T)
    key = table.title(columns.texts[0])
    is_named = key in SAMPLE_WORDS and not key.lower().startswith("exp")
    if not is_named and not grid.reading.options.sample_column:
        samples = _join_keys(table, columns, samples, traits)
    properties = _column_annotations(table, columns, ())
    blocks = (gene_block(genes, properties, *block) for block in spool.blocks(len(genes)))
    return RawMatrix(grid.label, samples, blocks, traits)


def _join_keys(table: Table, columns: Columns, names: list[str], traits: Annotations) -> list[str]:
    """Where the first column repeats, the next ones may tell samples apart: alpha_0, alpha_7."""
    if len(set(names)) == len(names):
        return names
    used, joined = [table.title(columns.texts[0])], names
    for column, (title, values) in zip(columns.texts[1:], traits.items(), strict=True):
        if column > columns.values[0]:
            break
        used.append(title)
        joined = [f"{name}_{value or ''}" for name, value in zip(joined, values, strict=True)]
        if len(set(joined)) == len(joined):
            table.grid.reading.note(f"samples are named by joining columns {quoted_list(used)}")
            traits.setdefault(used[0], list(names))
            return joined
    return names


def _column_annotations(table: Table, columns: Columns, empty: Collection[str]) -> Annotations:
    grid = table.grid
    titles = [row.cells[0] or f"{grid.row_word} {row.line}" for row in table.extra_rows]
    return {
        title: _annotation(grid, [row.cell(column) for column in columns.values], empty)
        for title, row in zip(unique_names(titles), table.extra_rows, strict=True)
    }


def _annotation(grid: Grid, cells: Sequence[str], empty: Collection[str]) -> list[str | None]:
    return grid.numbers.with_points([c if c and c not in empty else None for c in cells])


def _named_rows(table: Table, columns: Columns, empty: Collection[str]) -> Iterator[GeneBlock]:
    grid, doubt = table.grid, table.doubt
    titles = unique_names([table.title(column) for column in columns.texts[1:]])
    for texts, values in grid.batches(columns):
        names, *others = (column.to_pylist() for column in texts)
        if doubt and not COUNTER_ROWS.isdisjoint(names):
            doubt = None
        annotations = (_annotation(grid, cells, empty) for cells in others)
        yield GeneBlock(names, values, dict(zip(titles, annotations, strict=True)))
    if doubt:
        raise doubt
