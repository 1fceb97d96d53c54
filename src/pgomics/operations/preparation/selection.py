"""Chooses genes or samples by name and by annotation."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pgomics.errors import InvalidArgument, InvalidData, NotFound, nearest_hint
from pgomics.kernels.arrays import Integers, Mask
from pgomics.operations.annotations import Annotation, read_annotation
from pgomics.operations.arguments import Axis
from pgomics.operations.matrix import Matrix


def select(
    matrix: Matrix, axis: Axis, names: Sequence[str] | None, where: Mapping[str, Any] | None
) -> Integers:
    """The positions, in the matrix's order, of those that are named and meet every condition."""
    chosen = np.full(matrix.n_genes if axis == "genes" else matrix.n_samples, names is None)
    if names is not None:
        look_up = matrix.gene_positions if axis == "genes" else matrix.sample_positions
        chosen[look_up(names)] = True
    for name, condition in (where or {}).items():
        chosen &= _meets(read_annotation(matrix, axis, name), condition)
    if not chosen.any():
        raise InvalidData(f'none of the {axis} of dataset "{matrix.name}" is selected')
    return np.flatnonzero(chosen)


def _meets(annotation: Annotation, condition: Any) -> Mask:
    values = annotation.values
    if isinstance(condition, dict):
        if annotation.type != "numeric" or not set(condition) <= {"min", "max"}:
            raise InvalidArgument(
                f'the condition on {annotation.type} annotation "{annotation.name}" is not valid',
                hint='Give a value, a list of values or, for a number, {"min": 1, "max": 5}.',
            )
        low = _code(annotation, condition["min"]) if "min" in condition else -np.inf
        high = _code(annotation, condition["max"]) if "max" in condition else np.inf
        return (values >= low) & (values <= high)
    wanted = condition if isinstance(condition, list) else [condition]
    found = np.isin(values, [_code(annotation, value) for value in wanted if value is not None])
    return found | np.isnan(values) if None in wanted else found


def _code(annotation: Annotation, value: Any) -> float:
    if annotation.type == "numeric":
        try:
            return float(str(value))  # The command line passes text.
        except ValueError:
            raise InvalidArgument(
                f'annotation "{annotation.name}" is numeric, and {value!r} is not'
            ) from None
    text = str(value).lower() if isinstance(value, bool) else str(value)
    if text not in annotation.levels:
        raise NotFound(
            f'annotation "{annotation.name}" has no value "{text}"',
            hint=nearest_hint(text, annotation.levels),
        )
    return annotation.levels.index(text)
