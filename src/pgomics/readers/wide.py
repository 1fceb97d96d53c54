"""Tables with a row for each gene, or a row for each sample."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from pgomics.errors import quoted_list
from pgomics.readers.grid import Batch, Columns
from pgomics.readers.header import Table
from pgomics.readers.limits import check_shape
from pgomics.readers.matrix import Annotations, GeneBlock, RawMatrix, extend_annotations, gene_block
from pgomics.readers.names import unique_names
from pgomics.readers.spool import SampleSpool
from pgomics.readers.vocabulary import COUNTER_ROWS, SAMPLE_WORDS, TOTAL_WORDS
from pgomics.text import excerpt


def read_genes_in_rows(
    table: Table, columns: Columns, no_annotation: Collection[str] = ()
) -> RawMatrix:
    """`no_annotation` is how the format writes an annotation that has no value."""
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
    for names, values, annotations in _named_rows(table, columns, ()):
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
        title: _annotation([row.cell(column) for column in columns.values], empty)
        for title, row in zip(unique_names(titles), table.extra_rows, strict=True)
    }


def _annotation(cells: Sequence[str], empty: Collection[str]) -> list[str | None]:
    return [cell if cell and cell not in empty else None for cell in cells]


def _named_rows(table: Table, columns: Columns, empty: Collection[str]) -> Iterator[GeneBlock]:
    titles = unique_names([table.title(column) for column in columns.texts[1:]])
    totals = _Totals(table, len(columns.values))
    has_counters = False
    for batch in table.grid.batches(columns):
        block = totals.leave_out(_as_block(batch, titles, empty))
        has_counters = has_counters or not COUNTER_ROWS.isdisjoint(block.genes)
        yield block
    if table.doubt and not has_counters:
        raise table.doubt


def _as_block(batch: Batch, titles: list[str], empty: Collection[str]) -> GeneBlock:
    names, *others = (texts.to_pylist() for texts in batch.texts)
    annotations = {t: _annotation(cells, empty) for t, cells in zip(titles, others, strict=True)}
    return GeneBlock(names, batch.values, annotations)


class _Totals:
    """Spots a spreadsheet's closing row: named as a total, and the sum of the rows above."""

    def __init__(self, table: Table, n_columns: int) -> None:
        self._reading = table.grid.reading
        self._sums = np.zeros(n_columns)

    def leave_out(self, block: GeneBlock) -> GeneBlock:
        values = block.values
        with np.errstate(all="ignore"):
            sums = values.sum(axis=0)
            self._sums += np.nansum(values, axis=0) if np.isnan(sums).any() else sums
            if block.genes[-1] not in TOTAL_WORDS:
                return block
            is_sum = np.isclose(self._sums - values[-1], values[-1], rtol=1e-3, atol=1e-2)
        name = excerpt(block.genes[-1])
        if not (is_sum | np.isnan(values[-1])).all():
            self._reading.note(f"row {name} was kept, as it is not the sum of the rows above")
            return block
        self._reading.note(f"row {name} was left out, as it is the sum of the rows above")
        return block.without([len(values) - 1])
