"""A shard's share of one round of a genome-wide correlation."""

from collections.abc import Iterator

import numpy as np

from pgomics.kernels.arrays import Floats, Integers
from pgomics.kernels.correlation.measures import Correlation, Measure
from pgomics.kernels.correlation.methods import Method
from pgomics.kernels.correlation.search import strong_pairs, top_partners_at_once
from pgomics.kernels.correlation.sweep import Criteria, Pairs, Panel, Sweep, Variables, concatenate
from pgomics.kernels.portable import portable
from pgomics.kernels.rows import Rows


@portable
def search_on_shard(
    rows: Rows,
    sent: Floats,
    n_left: int,
    twins: Integers | None,
    floors: Floats,
    method: Method,
    criteria: Criteria,
    k: int | None,
    spare_bytes: int,
    most_pairs: int,
) -> Pairs | None:
    """The pairs that meet the criteria, or each gene's k best; None if there are too many.

    The genes are the shard's `rows` and then those `sent`, and are numbered so in the result. The
    first `n_left` meet the others, or one another if there are no others. With `twins`, as in
    `Sweep`, only they look for partners. None needs a partner that is weaker than its floor.
    """
    values = np.empty((rows.shape[0] + len(sent), rows.shape[1]))
    rows.gathered(values[: rows.shape[0]])
    values[rows.shape[0] :] = sent
    found = [Pairs(np.empty(0, np.int64), np.empty(0, np.int64), np.empty((3, 0)))]
    if len(values) < 2:
        return found[0]
    if not 0 < n_left <= len(values) or (k is not None and k < 1):
        raise ValueError("the request does not fit the rows")
    sweep: Sweep[Measure]
    measure, options = Correlation(method), (spare_bytes, rows.workers)
    if twins is None:
        sweep = _Crosswise(measure, Variables.of(values), None, None, n_left, *options)
    else:
        left, right = map(Variables.of, np.split(values, [n_left]))
        sweep = Sweep(measure, left, right, twins, len(values), *options)
    search = (
        top_partners_at_once(sweep, criteria, k, floors) if k else strong_pairs(sweep, criteria)
    )
    for pairs in search:
        found.append(pairs if twins is None else pairs._replace(b=pairs.b + n_left))
        if sum(len(part.a) for part in found) > most_pairs:
            return None
    return concatenate(found)


class _Crosswise(Sweep[Measure]):
    """The first `panel_height` variables with the others, or with one another if there are none."""

    def panels(self) -> Iterator[tuple[Panel, Panel]]:
        size, first = self.left.size, self.panel_height
        whole = Panel(0, size, self.measure.prepare(self.left.read(slice(0, size)), self.workers))
        yield (whole, whole) if first == size else (whole.rows(0, first), whole.rows(first, size))
