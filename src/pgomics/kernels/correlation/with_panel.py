"""A shard's tiles of a genome-wide correlation: its own genes with a panel of partners."""

import numpy as np

from pgomics.kernels.arrays import Floats, Integers
from pgomics.kernels.correlation.measures import Correlation, Measure
from pgomics.kernels.correlation.methods import Method
from pgomics.kernels.correlation.search import strong_pairs, top_partners
from pgomics.kernels.correlation.sweep import (
    BYTES_PER_CELL,
    Criteria,
    Pairs,
    Sweep,
    Variables,
    concatenate,
)
from pgomics.kernels.portable import portable
from pgomics.kernels.rows import Rows


@portable
def pairs_with_panel(
    rows: Rows,
    panel: Floats,
    places: Integers,
    method: Method,
    criteria: Criteria,
    k: int | None,
    later_only: bool,
    memory: int,
    most_pairs: int,
) -> Pairs | None:
    """Each row's k best partners, or all that meet the criteria; None if there are too many.

    `places` is each row's own place in the panel, which may lie beyond either end. With
    `later_only`, a row's partners are those after that place.
    """
    if panel.shape[1:] != rows.shape[1:] or places.shape != rows.shape[:1]:
        raise ValueError("the panel does not fit the rows")
    found = [Pairs(places[:0], places[:0], np.empty((3, 0)))]
    for block in rows.panels(memory // 4 // (BYTES_PER_CELL * panel.shape[1])):
        own = places[block.rows]
        if later_only:
            own = own[: np.searchsorted(own, len(panel))]
        if not len(own):
            break
        twins = np.where((own >= 0) & (own < len(panel)), own, -1)
        sides = _variables(block.values[: len(own)]), _variables(panel)
        height = max(side.size for side in sides)
        sweep: Sweep[Measure] = Sweep(
            Correlation(method), *sides, twins, height, memory // 4, rows.workers
        )
        for pairs in top_partners(sweep, criteria, k) if k else strong_pairs(sweep, criteria):
            if later_only:
                pairs = pairs.take(pairs.b > own[pairs.a])
            found.append(pairs._replace(a=pairs.a + block.start))
            if sum(len(part.a) for part in found) > most_pairs:
                return None
    return concatenate(found)


def _variables(values: Floats) -> Variables:
    has_missing = bool(np.isnan(values).any())
    return Variables(len(values), values.shape[1], has_missing, lambda rows: values[rows].copy())
