"""Driver methods for the annotations of genes and samples."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import get_args

import pandas as pd

from pgomics.client.base import DatasetBase
from pgomics.errors import InvalidArgument, NotFound, nearest_hint
from pgomics.operations.annotations import (
    AnnotationType,
    Stored,
    annotation_names,
    read_annotation,
    store_annotations,
)
from pgomics.operations.arguments import Axis
from pgomics.operations.matrix import lock_own_dataset, open_matrix
from pgomics.readers.options import MultipleSymbols, ReadOptions


class AnnotationMethods(DatasetBase):
    def annotate_samples(
        self,
        source: str | pd.DataFrame,
        key_column: str = "sample",
        columns: Sequence[str] | None = None,
        types: Mapping[str, AnnotationType] | None = None,
    ) -> pd.DataFrame:
        """Add sample annotations, matched by name; report their types and the unmatched rows.

        Args:
            source: A table or view, or a DataFrame.
            key_column: The column with the sample names. A DataFrame without it uses its index.
            columns: The columns to take; by default all others.
            types: "numeric" or "categorical" by annotation, in place of what is inferred.
        """
        if isinstance(source, str):
            return self._call("annotate_samples", locals())
        return self._annotate_from_frame("samples", source, key_column, columns, types)

    def annotate_genes(
        self,
        source: str | pd.DataFrame,
        key_column: str = "gene",
        columns: Sequence[str] | None = None,
        types: Mapping[str, AnnotationType] | None = None,
    ) -> pd.DataFrame:
        """Add gene annotations, matched by name. Genes can then be named by `symbol`.

        Args:
            source: A table or view, or a DataFrame.
            key_column: The column with the gene names. A DataFrame without it uses its index.
            columns: The columns to take; by default all others.
            types: "numeric" or "categorical" by annotation, in place of what is inferred.
        """
        if isinstance(source, str):
            return self._call("annotate_genes", locals())
        return self._annotate_from_frame("genes", source, key_column, columns, types)

    def annotate(
        self,
        sample_sheet: "str | PathLike[str] | pd.DataFrame | None" = None,
        symbols: "str | PathLike[str] | pd.DataFrame | None" = None,
        symbol_column: str | None = None,
        multiple_symbols: MultipleSymbols = "first",
        decimal: str | None = None,
        encoding: str = "utf-8",
    ) -> pd.DataFrame:
        """Add a sample sheet or gene symbols from files, as load does.

        Args:
            sample_sheet: A table or a GEO series matrix that describes the samples.
            symbols: A GEO platform file, or a table of gene names and their symbols.
            symbol_column: The column with the symbols.
            multiple_symbols: The symbol of a probe with several ("A /// B"): the first, none
                (drop) or the whole text (keep).
            decimal: The sample sheet's decimal mark, "." or ",".
            encoding: The encoding of text files, such as cp1252 or utf-16.
        """
        from pgomics.readers.stream import read_annotations

        if sample_sheet is None and symbols is None:
            raise InvalidArgument(
                "there is nothing to annotate with", hint="Pass sample_sheet= or symbols=."
            )
        options = ReadOptions(
            symbol_column=symbol_column,
            multiple_symbols=multiple_symbols,
            decimal=decimal,
            encoding=encoding,
        )
        with self._session.database() as db:
            matrix = lock_own_dataset(db, self.name, self.owner)
            of_samples, of_genes, notes = read_annotations(
                matrix.samples, matrix.genes, options, sample_sheet, symbols
            )
            stored = store_annotations(matrix, "samples", matrix.samples, of_samples)
            stored += store_annotations(matrix, "genes", matrix.genes, of_genes)
            for note in notes:
                db.notice(note)
        return pd.DataFrame(stored, columns=list(Stored._fields)).iloc[:, :4]

    def set_annotation_type(
        self, annotation: str, type: AnnotationType, axis: Axis = "samples"
    ) -> None:
        """Treat an annotation as numeric or categorical.

        Args:
            annotation: Its name.
            type: The type that it has from now on.
            axis: Whether it annotates samples or genes.
        """
        self._call("set_annotation_type", locals())

    def drop_annotation(self, annotation: str, axis: Axis = "samples") -> None:
        """Delete an annotation.

        Args:
            annotation: Its name.
            axis: Whether it annotates samples or genes.
        """
        self._call("drop_annotation", locals())

    def annotations(self, *, into: str | None = None) -> pd.DataFrame:
        """The annotations, with their types."""
        return self._call("annotations", locals())

    def sample_annotations(self) -> pd.DataFrame:
        """A row per sample and a column per annotation, as floats or categories."""
        return self._annotation_table("samples")

    def gene_annotations(self) -> pd.DataFrame:
        """A row per gene and a column per annotation, as floats or categories."""
        return self._annotation_table("genes")

    def gene_labels(self) -> dict[str, str]:
        """Symbols by gene name, for pictures; with the name too if a symbol could mean another."""
        with self._session.database(one_snapshot=True) as db:
            matrix = open_matrix(db, self.name, self.owner)
            by_symbol, genes = matrix.genes_by_symbol, matrix.genes
        names = set(genes)
        return {
            gene: f"{symbol} ({gene})" if len(positions) > 1 or symbol in names else symbol
            for symbol, positions in by_symbol.items()
            for gene in map(genes.__getitem__, positions)
            if gene != symbol
        }

    def _annotation_table(self, axis: Axis) -> pd.DataFrame:
        with self._session.database(one_snapshot=True) as db:
            matrix = open_matrix(db, self.name, self.owner)
            index = pd.Index(matrix.genes if axis == "genes" else matrix.samples, name=axis[:-1])
            found = [read_annotation(matrix, axis, name) for name in annotation_names(matrix, axis)]
        table = pd.DataFrame({a.name: a.values for a in found}, index=index)
        for name, type_, _, levels in found:
            if type_ == "categorical":
                codes = table[name].fillna(-1).astype(int).tolist()
                table[name] = pd.Categorical.from_codes(codes, pd.Index(levels))
        return table

    def _annotate_from_frame(
        self,
        axis: Axis,
        frame: pd.DataFrame,
        key_column: str,
        columns: Sequence[str] | None,
        types: Mapping[str, AnnotationType] | None,
    ) -> pd.DataFrame:
        from pgomics.readers.frames import frame_annotations, frame_texts

        choices = get_args(AnnotationType)
        if wrong := [type_ for type_ in (types or {}).values() if type_ not in choices]:
            raise InvalidArgument(
                f'there is no type "{wrong[0]}"', hint=nearest_hint(wrong[0], choices)
            )
        if not isinstance(frame, pd.DataFrame | pd.Series):
            raise InvalidArgument(
                f"source must be a table's name or a DataFrame, not a {type(frame).__name__}",
                hint="To read a file, use annotate.",
            )
        frame = pd.DataFrame(frame).rename(columns=str)
        columns = [columns] if isinstance(columns, str) else columns
        asked = [*(columns or []), *([key_column] if key_column != axis[:-1] else [])]
        if unknown := [name for name in asked if name not in (*frame, frame.index.name)]:
            raise NotFound(
                f'the DataFrame has no column "{unknown[0]}"',
                hint=nearest_hint(unknown[0], frame.columns),
            )
        if key_column in frame:
            frame = frame.set_index(key_column)
        frame = frame[list(columns)] if columns else frame
        categories = frame.select_dtypes("category").columns
        declared: dict[str, AnnotationType] = dict.fromkeys(categories, "categorical")
        keys, texts = frame_texts(frame.index), frame_annotations(frame)
        with self._session.database() as db:
            matrix = lock_own_dataset(db, self.name, self.owner)
            stored = store_annotations(matrix, axis, keys, texts, {**declared, **(types or {})})
        return pd.DataFrame(stored, columns=list(Stored._fields))
