"""The linear model from which batch effects are removed."""

from collections.abc import Sequence

import numpy as np

from pgomics.errors import InvalidData, quoted_list
from pgomics.kernels.arrays import Floats, Integers
from pgomics.kernels.preparation.batches import sum_to_zero_columns, treatment_columns
from pgomics.operations.annotations import Annotation, sample_annotation
from pgomics.operations.matrix import Matrix


def batch_design(
    matrix: Matrix, samples: Integers, batch: str, keep: Sequence[str]
) -> tuple[Floats, Floats]:
    """The columns of the effects to keep, with an intercept, and those of the batches."""
    columns = [np.ones((len(samples), 1))]
    for name in keep:
        annotation = _complete(matrix, samples, name)
        if annotation.type == "numeric":
            centred = annotation.values - annotation.values.mean()
            columns.append(centred[:, None] / (np.abs(centred).max() or 1))
        else:
            columns.append(treatment_columns(annotation.values.astype(np.int64)))
    kept = np.hstack(columns)
    codes = np.unique(_complete(matrix, samples, batch).values, return_inverse=True)[1]
    n_batches = int(codes.max()) + 1
    if not 1 < n_batches < len(samples):
        raise InvalidData(
            f'annotation "{batch}" puts the {len(samples)} samples into {n_batches} batches',
            hint="Batch removal needs two or more batches, and samples that share one.",
        )
    batches = sum_to_zero_columns(codes)
    rank = np.linalg.matrix_rank
    if rank(np.hstack([kept, batches])) < rank(kept) + batches.shape[1]:
        raise InvalidData(
            f'batch "{batch}" is confounded with {quoted_list(keep)}',
            detail="Their effects cannot be told apart, so removing one would remove the other.",
            hint="Use only batches that span the groups, or leave the batches in.",
        )
    return kept, batches


def _complete(matrix: Matrix, samples: Integers, name: str) -> Annotation:
    annotation = sample_annotation(matrix, name)
    values = annotation.values[samples]
    if np.isnan(values).any():
        lacking = [matrix.samples[position] for position in samples[np.isnan(values)]]
        raise InvalidData(
            f'annotation "{name}" has no value for {quoted_list(lacking)}',
            hint="Annotate those samples, or leave them out.",
        )
    return annotation._replace(values=values)
