"""Loads files, data frames, arrays and AnnData objects into datasets."""

from collections.abc import Sequence
from dataclasses import fields
from os import PathLike
from typing import TYPE_CHECKING, Any

from pgomics.client.base import Handle
from pgomics.errors import InvalidArgument
from pgomics.operations.annotations import store_annotations
from pgomics.operations.datasets import store_dataset
from pgomics.operations.matrix import open_matrix
from pgomics.readers.options import Absent, Duplicates, Layout, MultipleSymbols, ReadOptions

if TYPE_CHECKING:
    import pandas as pd

    from pgomics.client.dataset import Dataset


class LoadingMethods(Handle):
    def load(
        self,
        source: Any,
        name: str | None = None,
        replace: bool = False,
        *,
        missing: Sequence[str] | float = (),
        sample_sheet: "str | PathLike[str] | pd.DataFrame | None" = None,
        symbols: "str | PathLike[str] | pd.DataFrame | None" = None,
        symbol_column: str | None = None,
        multiple_symbols: MultipleSymbols = "first",
        layout: Layout = "auto",
        gene_column: str | None = None,
        sample_column: str | None = None,
        value_column: str | None = None,
        annotation_columns: Sequence[str] = (),
        data_columns: Sequence[str] = (),
        header_line: int | None = None,
        separator: str | None = None,
        decimal: str | None = None,
        encoding: str = "utf-8",
        sheet: str | None = None,
        layer: str | None = None,
        platform: str | None = None,
        duplicates: Duplicates = "error",
        absent: Absent = "auto",
        genes: Sequence[str] = (),
        samples: Sequence[str] = (),
        distribute: bool = False,
    ) -> "Dataset":
        """Store an expression matrix, with its annotations, as a dataset.

        The format is told from the content. What was renamed or left out comes as notices, and a
        load that fails stores nothing.

        Args:
            source: A file, several, a folder, an archive or a pattern such as counts/*.txt; in
                Python also a DataFrame, an array or an AnnData object.
            name: The name of the new dataset; by default the file's.
            replace: Replace a dataset of that name, with its annotations and grants.
            missing: More spellings of a missing value, such as -1 or ND.
            sample_sheet: A table or a GEO series matrix that describes the samples.
            symbols: A GEO platform file, or a table of gene names and their symbols.
            symbol_column: The column with the symbols, in that table or else in the source.
            multiple_symbols: The symbol of a probe with several ("A /// B"): the first, none
                (drop) or the whole text (keep).
            layout: Whether a table has a row for each gene, each sample or (long) each cell.
            gene_column: The column with the gene names. Any column may be given by its number.
            sample_column: The column with the sample names, unless samples are columns.
            value_column: The one column with values, as in a long table.
            annotation_columns: Numeric columns that hold no measurements.
            data_columns: The only columns that hold measurements.
            header_line: The number of the header's line, from 1; 0 if there is none.
            separator: The character between fields.
            decimal: The decimal mark, "." or ","; the other then separates thousands.
            encoding: The encoding of text files, such as cp1252 or utf-16.
            sheet: The sheet of a workbook.
            layer: The AnnData layer to take in place of X, or raw.
            platform: The platform whose samples to take from a family SOFT file.
            duplicates: What to do with several rows for one cell of a long table.
            absent: What a cell is that a long table or one of several files lacks. With auto it
                is missing, but files must have the same genes.
            genes: The gene names of an array.
            samples: The sample names of an array.
            distribute: Store the cells on the shards.
        """
        given = locals()
        from pgomics.client.dataset import Dataset
        from pgomics.readers.formats import describe_source
        from pgomics.readers.stream import open_source

        options = ReadOptions.of({field.name: given[field.name] for field in fields(ReadOptions)})
        label, default_name = describe_source(source)
        name = default_name if name is None else name
        if not isinstance(name, str):
            raise InvalidArgument("the dataset needs a name", hint="Pass name='liver', say.")
        with (
            open_source(source, options, sample_sheet, symbols) as read,
            self._session.database() as db,
        ):
            store_dataset(
                db,
                name,
                read.samples,
                read.blocks(),
                replace=replace,
                label=label,
                distribute=distribute,
            )
            matrix = open_matrix(db, name, db.user)
            store_annotations(matrix, "samples", read.samples, read.sample_annotations)
            if read.gene_annotations:  # spares fetching the names
                store_annotations(matrix, "genes", read.genes, read.gene_annotations)
            for note in read.notes:
                db.notice(note)
            return Dataset(self._session, name, db.user)
