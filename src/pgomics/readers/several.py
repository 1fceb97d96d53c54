"""Several files as one matrix, such as one HTSeq or featureCounts table for each sample."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from pgomics.errors import InvalidData
from pgomics.readers.files import stem_of
from pgomics.readers.matrix import Annotations, Floats, RawMatrix, Reading, extend_annotations
from pgomics.readers.stacking import Stack
from pgomics.text import counted, excerpt


def read_several(
    paths: list[Path], reading: Reading, read_file: Callable[[Path, str, Reading], RawMatrix]
) -> RawMatrix:
    """`read_file` is given each path, with the name for a sample that its file does not name."""
    label = f"the set of {counted(len(paths), 'file')}"
    stack = Stack(label, reading)
    stems = _distinct_stems(paths)
    names_by_file: list[list[str]] = []
    files: list[str | None] = []
    traits: Annotations = {}
    properties: Annotations = {}
    for path, stem in zip(paths, stems, strict=True):
        with ExitStack() as resources:
            part = replace(reading, resources=resources)
            matrix = read_file(path, stem, part)
            _add(stack, matrix, properties, reading)
        extend_annotations(traits, len(files), matrix.sample_annotations, len(matrix.samples))
        names_by_file.append(matrix.samples)
        files += [path.name] * len(matrix.samples)
    samples = [name for names in names_by_file for name in names]
    if len(samples) == len(paths) and len(set(samples)) < len(samples):
        reading.note("samples are named after their files, whose headers repeat")
        samples = stems
    return RawMatrix(label, samples, stack.blocks(properties), {"file": files} | traits)


def _distinct_stems(paths: list[Path]) -> list[str]:
    """The files' names, or their folders' where those alone differ, as in */quant.sf."""
    stems = [stem_of(path) for path in paths]
    folders = [path.absolute().parent.name for path in paths]
    return folders if len(set(folders)) > len(set(stems)) else stems


def _add(stack: Stack, matrix: RawMatrix, properties: Annotations, reading: Reading) -> None:
    annotations: Annotations = {}

    def blocks() -> Iterator[tuple[list[str], Floats]]:
        n_read = 0
        for block in matrix.blocks:
            extend_annotations(annotations, n_read, block.annotations, len(block.genes))
            n_read += len(block.genes)
            yield block.genes, block.values

    n_known = stack.n_genes
    rows = stack.add(len(matrix.samples), blocks())
    if not len(rows):
        raise InvalidData(f"{matrix.label} has no genes")
    if n_known and reading.options.absent == "auto" and not n_known == len(rows) == stack.n_genes:
        odd = min(set(range(n_known)).symmetric_difference(rows.tolist()))
        raise InvalidData(
            f"{matrix.label} {'lacks' if odd < n_known else 'adds'} gene "
            f"{excerpt(stack.genes[odd])}: it has {len(rows):,}, the files before it {n_known:,}",
            detail="A file is truncated, or was counted against another annotation.",
            hint="Pass absent='missing' or absent='zero' to load the genes of all files.",
        )
    added = np.flatnonzero(rows >= n_known).tolist()
    new = {name: [column[row] for row in added] for name, column in annotations.items()}
    extend_annotations(properties, n_known, new, len(added))
