"""Fills a gene's missing cells from the genes most like it (Troyanskaya et al. 2001)."""

import numpy as np

from pgomics.kernels.arrays import Floats, Integers


class NearestGenes:
    """Distance is the mean squared difference over the samples that two genes share."""

    #: Copies of the matrix that an instance holds.
    COPIES = 3.5

    def __init__(self, values: Floats, k: int) -> None:
        self._values = values
        self._k = k
        self._observed = ~np.isnan(values)
        n_samples = values.shape[1]
        # x², x and the mask side by side: one product then gives Σ(x − y)² over shared samples.
        self._terms = np.empty((len(values), 3 * n_samples))
        squares, centred, mask = np.hsplit(self._terms, 3)
        mask[:] = self._observed
        np.subtract(values, np.mean(values, where=self._observed), out=centred)
        centred[~self._observed] = 0.0
        np.square(centred, out=squares)
        self._mask32 = self._observed.astype(np.float32)

    def filled(self, genes: Integers) -> Floats:
        """These genes with each gap as the mean of the k nearest that have the sample.

        A gap for which no gene qualifies stays.
        """
        squares, centred, mask = np.hsplit(self._terms[genes], 3)
        distance = np.hstack([mask, -2 * centred, squares]) @ self._terms.T
        shared = self._mask32[genes] @ self._mask32.T
        np.divide(distance, shared, out=distance, where=shared > 0)
        distance[shared == 0] = np.inf
        result = self._values[genes]
        open_rows, width = np.arange(len(genes)), 2 * self._k + 8
        while len(open_rows):
            open_rows = self._fill_from_nearest(result, open_rows, distance, width)
            width *= 8
        return result

    def _fill_from_nearest(
        self, result: Floats, rows: Integers, distance: Floats, width: int
    ) -> Integers:
        """Fill what the `width` nearest genes can. Returns the rows that need more of them."""
        n_genes = distance.shape[1]
        unfinished = []
        for row in rows:
            near = np.arange(n_genes)
            if width < n_genes:
                near = np.flatnonzero(distance[row] <= np.partition(distance[row], width)[width])
            near = near[np.argsort(distance[row, near], kind="stable")]
            near = near[np.isfinite(distance[row, near])]
            gaps = np.flatnonzero(np.isnan(result[row]))
            has = self._observed[near[:, None], gaps]
            donors = has & (has.cumsum(axis=0) <= self._k)
            count = donors.sum(axis=0)
            done = count >= (self._k if width < n_genes else 1)
            total = np.sum(self._values[near[:, None], gaps], axis=0, where=donors)
            result[row, gaps[done]] = total[done] / count[done]
            if width < n_genes and not done.all():
                unfinished.append(row)
        return np.array(unfinished, np.int64)
