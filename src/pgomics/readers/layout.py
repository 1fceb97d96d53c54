"""Decides what a table's rows and columns are."""

import re
from collections.abc import Callable
from copy import copy
from typing import Any

import numpy as np

from pgomics.errors import InvalidArgument, InvalidData, quoted_list
from pgomics.readers import vocabulary as words
from pgomics.readers.grid import Columns
from pgomics.readers.header import Table
from pgomics.readers.numbers import is_fraction, is_integer, looks_numeric
from pgomics.readers.options import Layout
from pgomics.text import excerpt


def find_layout(table: Table) -> Layout:
    options = table.grid.reading.options
    if options.layout != "auto":
        return options.layout
    if options.sample_column:
        return "long" if options.gene_column or options.value_column else "samples_in_rows"
    if _is_long(table):
        return "long"
    if options.gene_column or not table.header_line:
        return "genes_in_rows"
    return "samples_in_rows" if _has_samples_in_rows(table) else "genes_in_rows"


def _is_long(table: Table) -> bool:
    if len(table.names) > 40:
        return False
    sample = _long_sample_column(table)
    if sample is not None:
        gene = _long_gene_column(table, sample)
        if gene is not None and _long_value_candidates(table, gene, sample):
            is_named = table.names[sample] in words.SAMPLE_WORDS
            if _repeats(table, gene) or (is_named and sample in table.text_columns):
                return True
            # Sorted by sample, the first rows all have the same one.
            if _repeats(table, sample) and words.MEASURE_WORDS.find(table.names) is not None:
                return True
    if len(table.names) != 3 or 1 not in table.text_columns:
        return False
    pairs = set(zip(table.cells(0), table.cells(1), strict=True))
    return _repeats(table, 0) and _repeats(table, 1) and len(pairs) == len(table.grid.head)


def _repeats(table: Table, column: int) -> bool:
    cells = table.cells(column)
    return len(cells) > 1 and 3 * len(set(cells)) <= 2 * len(cells)


def _long_sample_column(table: Table) -> int | None:
    column = words.SAMPLE_WORDS.find(table.names)
    return words.LONG_SAMPLE_WORDS.find(table.names) if column is None else column


def _long_gene_column(table: Table, sample: int | None) -> int | None:
    if stated := table.grid.reading.options.gene_column:
        return table.column(stated)
    return words.LONG_GENE_WORDS.find([n if c != sample else "" for c, n in enumerate(table.names)])


def _long_value_candidates(table: Table, gene: int, sample: int) -> list[int]:
    """The columns named like measurements, else the only numeric one."""
    if stated := table.grid.reading.options.value_column:
        return [table.column(stated)]
    others = [c for c in range(len(table.names)) if c not in (gene, sample)]
    numeric = [c for c in others if c not in table.text_columns and not _numbers_rows(table, c)]
    measures = [c for c in others if table.names[c] in words.MEASURE_WORDS]
    return measures or (numeric if len(numeric) == 1 else [])


def long_columns(table: Table) -> Columns:
    """The texts are the gene, the sample and then the other columns."""
    stated = table.grid.reading.options.sample_column
    sample = table.column(stated) if stated else _long_sample_column(table)
    gene = _long_gene_column(table, sample)
    spare = (
        column
        for column in range(len(table.names))
        if column not in (gene, sample) and not _numbers_rows(table, column)
    )
    gene = next(spare, None) if gene is None else gene
    sample = next(spare, None) if sample is None else sample
    values = [] if gene is None or sample is None else _long_value_candidates(table, gene, sample)
    if gene is None or sample is None or len(values) != 1 or len({gene, sample, *values}) != 3:
        raise InvalidArgument(
            f"{table.grid.place(table.header_line or 1)} does not tell which three columns "
            "hold the gene, the sample and the value",
            detail=table.describe_columns(),
            hint="Pass gene_column=, sample_column= and value_column=.",
        )
    others = [c for c, name in enumerate(table.names) if name and c not in (gene, sample, *values)]
    return Columns(table.names, [gene, sample, *others], values)


def _has_samples_in_rows(table: Table) -> bool:
    column = _name_column(table, None)
    corner, down = table.names[column], table.cells(column)
    across = [n for c, n in enumerate(table.names) if c != column and c not in table.text_columns]
    if words.look_like_genes(down) or words.look_like_samples(across):
        return False
    says_samples = corner in words.SAMPLE_WORDS
    if words.look_like_genes(across) or words.look_like_samples(down):
        if corner not in words.GENE_WORDS:
            return True
    elif not says_samples:
        return False
    elif len(across) > len(down):
        return True
    raise InvalidData(
        f"{table.grid.place(table.header_line, column, corner)} leaves open whether "
        f"rows such as {excerpt(down[0])} are genes or samples",
        hint="Pass layout='genes_in_rows' or layout='samples_in_rows'.",
    )


def _numbers_rows(table: Table, column: int) -> bool:
    """Whether a column is the unnamed row counter that R and pandas write."""
    cells = table.cells(column)
    is_unnamed = table.names[column] in ("", "Unnamed: 0", "X")
    return column == 0 and is_unnamed and bool(table.header_line) and _counts_up(cells)


def _counts_up(cells: list[str]) -> bool:
    return any(cells == [str(first + n) for n in range(len(cells))] for first in (0, 1))


def _name_column(table: Table, stated: str | None) -> int:
    """The column that names the rows: the first, unless it holds row numbers or measurements."""
    if stated:
        return table.column(stated)
    if table.name_column is not None:
        return table.name_column
    names = table.names
    first = next((c for c, name in enumerate(names) if name or any(table.cells(c))), 0)
    if _numbers_rows(table, first) and len(names) > 2:
        return 1 if 1 in table.text_columns or names[1] in words.NAME_WORDS else 0
    cells = table.cells(first)
    if names[first] in words.LOCUS_WORDS and (gene := words.GENE_WORDS.find(names)) is not None:
        return gene  # as in the BED files of QTL mapping
    is_plain = not names[first] or names[first] in words.NAME_WORDS
    if is_plain or first in table.text_columns or _mixes_ids(table, cells):
        return first
    are_ids = all(map(is_integer, cells)) and not _repeats(table, first)
    if are_ids and first + 1 in table.text_columns:
        return first
    if named := [c for c, name in enumerate(names) if name in words.GENE_WORDS]:
        return next((c for c in named if c in table.text_columns), named[0])
    if distinct := [c for c in sorted(table.text_columns) if not _repeats(table, c)]:
        return distinct[-1] if distinct[0] > first + 1 else distinct[0]
    if not are_ids or _has_peers(names, first):
        raise InvalidData(
            f"{table.grid.place(table.grid.head[0].line, first, names[first])} holds "
            f"{excerpt(cells[0])} where a name is expected",
            hint="Add a column of names, or pass gene_column= to say which holds them.",
        )
    return first


def _has_peers(names: list[str], column: int) -> bool:
    """Whether a column is named like another but for digits, as sample1 and sample2 are."""
    shapes = [re.sub(r"\d+", "0", name) for name in names]
    return shapes.count(shapes[column]) > 1


def _mixes_ids(table: Table, cells: list[str]) -> bool:
    """Whether numeric ids stand among others, as a measurement with a fault does not."""
    return any(map(table.grid.numbers.is_text, cells)) and not any(
        looks_numeric(cell) and not is_integer(cell) for cell in cells
    )


def wide_columns(table: Table, layout: Layout) -> Columns:
    """The texts are the column that names the rows, and then the annotations."""
    options = table.grid.reading.options
    has_genes_in_rows = layout == "genes_in_rows"
    stated = options.gene_column if has_genes_in_rows else options.sample_column
    name = _name_column(table, stated)
    is_guess = not stated and table.name_column is None and table.header_line
    corner = table.names[name]
    if is_guess and name not in table.text_columns and corner and corner not in words.NAME_WORDS:
        table.grid.reading.note(f"the numbers in column {excerpt(corner)} were taken as names")
    others = [c for c in range(len(table.names)) if c != name and not _numbers_rows(table, c)]
    if chosen := options.data_columns or ([options.value_column] if options.value_column else []):
        values = [c for c in dict.fromkeys(map(table.column, chosen)) if c != name]
        others = [c for c in others if c in table.text_columns]
    else:
        described = _gene_properties if has_genes_in_rows else _sample_traits
        excluded = {*map(table.column, options.annotation_columns), *described(table, others)}
        excluded |= {c for c in others if not table.names[c] and not any(table.cells(c))}
        values = [c for c in others if c not in excluded and c not in table.text_columns]
        values = _without_summaries(table, values)
        _check_one_measure(table, values)
        if not options.annotation_columns:
            _warn_of_words(table, values)
    if not values:
        raise InvalidData(
            f"{table.grid.label} has no column of measurements",
            detail=table.describe_columns(),
            hint="If that is wrong, pass separator=, header_line= or data_columns=.",
        )
    annotations = {*others, *map(table.column, options.annotation_columns)} - {name, *values}
    return Columns(table.names, [name, *sorted(annotations)], values)


def _without_summaries(table: Table, columns: list[int]) -> list[int]:
    """Leaves out a column that is named like the sum or mean of the others, and is that."""
    rules: dict[int, Callable[..., Any]] = {
        c: np.nansum for c in columns if table.names[c] in words.TOTAL_WORDS
    }
    rules |= {c: np.nanmean for c in columns if table.names[c] in words.MEAN_WORDS}
    if not rules or len(columns) < len(rules) + 2:
        return columns
    parse = copy(table.grid.numbers).parse  # Parsing may settle the decimal mark.
    cells = np.array([list(map(parse, table.cells(c))) for c in columns], float)
    others = cells[[c not in rules for c in columns]]
    known = ~np.isnan(others).all(axis=0)

    def is_summary(column: int) -> bool:
        expected = rules[column](others[:, known], axis=0)
        return np.allclose(cells[columns.index(column), known], expected, rtol=0.01, atol=0.01)

    return [c for c in columns if c not in rules or not is_summary(c)]


def _gene_properties(table: Table, columns: list[int]) -> list[int]:
    has_loci = words.LOCUS_WORDS.find(table.names) is not None
    return [
        column
        for column in columns
        if _is_property(name := table.names[column])
        or (has_loci and name in words.LOCUS_DETAILS)
        or (name in words.COORDINATE_WORDS and (has_loci or not _has_fractions(table, column)))
    ]


def _is_property(name: str) -> bool:
    return (
        name in words.STATISTIC_WORDS or name in words.GENE_WORDS or name in words.DESCRIPTION_WORDS
    )


def _has_fractions(table: Table, column: int) -> bool:
    return any(map(is_fraction, table.cells(column)))


def _warn_of_words(table: Table, values: list[int]) -> None:
    """Text among or after the measurements may be a sample that is spelled strangely."""
    late = [c for c in sorted(table.text_columns) if values and c > values[0]]
    if odd := [name for c in late if (name := table.names[c]) and not _is_property(name)]:
        table.grid.reading.note(f"read as annotations, as they hold text: {quoted_list(odd)}")


def _sample_traits(table: Table, columns: list[int]) -> list[int]:
    """Columns named like traits, and those before the first of a run of gene identifiers."""
    is_id = [words.GENE_ID.fullmatch(table.names[c][:200]) is not None for c in columns]
    n_leading = is_id.index(True) if any(is_id) else 0
    leading = columns[:n_leading] if all(is_id[n_leading:]) and 2 * n_leading < len(is_id) else []
    named = [c for c in columns if table.names[c] in words.TRAIT_WORDS]
    return leading + named


def _check_one_measure(table: Table, values: list[int]) -> None:
    """Salmon, kallisto, RSEM and STAR give several measures of one sample."""
    is_star = table.cells(0)[0] == "N_unmapped" and len(values) == 3 and not table.header_line
    if is_star or (len(values) > 1 and all(table.names[c] in words.MEASURE_WORDS for c in values)):
        raise InvalidData(
            f"{table.grid.label} has several measures of one sample: "
            f"{quoted_list(map(table.title, values))}",
            hint="Pass value_column= with the name or number of the one to load.",
        )
