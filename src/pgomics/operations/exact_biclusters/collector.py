"""Takes biclusters as an engine finds them, and holds a search to its limits."""

from typing import NamedTuple

import numpy as np

from pgomics.errors import LimitExceeded
from pgomics.kernels.arrays import Floats
from pgomics.kernels.exact_biclusters.biclusters import Biclusters
from pgomics.operations.exact_biclusters.decomposition import Decomposition

FEWER_RESULTS = "Raise min_genes or min_samples, or let omics.bicluster give a short, ranked list."
_BYTES_PER_ROW = 96  # Offsets and residue, twice, and what sorting takes.


class Scored(NamedTuple):
    biclusters: Biclusters
    residues: Floats


class Collector:
    """With `keep` false it only counts. `held` is what the call holds beside the decomposition."""

    def __init__(
        self,
        decomposition: Decomposition,
        max_results: int | None,
        max_residue: float | None,
        held: int,
        *,
        keep: bool,
    ) -> None:
        self.count, self.max_results, self.max_residue = 0, max_results, max_residue
        self.needs_lists = keep or max_residue is not None
        self._db, self.keep = decomposition.matrix.db, keep
        self._values = decomposition.values if self.needs_lists else None
        self._parts: list[Scored] = []
        self._decomposition, self._n_bytes = decomposition, held

    def score(self, found: Biclusters) -> Scored:
        """Work out the residues, and apply equation 34. Any thread may call it."""
        assert self._values is not None
        residues = found.mean_squared_residues(self._values)
        if self.max_residue is None:
            return Scored(found, residues)
        valid = np.flatnonzero(residues < self.max_residue)
        return Scored(found.take(valid), residues[valid])

    def add(self, scored: Scored) -> None:
        genes, samples = scored.biclusters
        self.add_count(len(scored.residues))
        if self.keep and len(scored.residues):
            self._parts.append(scored)
            n_bytes = 2 * (genes.positions.nbytes + samples.positions.nbytes)
            self.hold(n_bytes + _BYTES_PER_ROW * len(scored.residues))

    def hold(self, n_bytes: int) -> None:
        self._n_bytes += n_bytes
        if self._n_bytes + self._decomposition.n_bytes > self._db.memory_limit:
            raise self.too_large(self.count)

    def add_count(self, n_found: int) -> None:
        self.count += n_found
        if self.max_results is not None and self.count > self.max_results:
            raise LimitExceeded(
                f"there are more than {self.max_results:,} biclusters",
                detail="The search stopped at max_results, and returns none of them.",
                hint=f"{FEWER_RESULTS} omics.count_biclusters counts them without listing.",
            )

    def too_large(self, n_found: int) -> LimitExceeded:
        return LimitExceeded(
            f"the first {n_found:,} biclusters need more than the "
            f"{self._db.memory_limit // 2**20:,} MB of omics.memory_limit",
            detail="The search stopped short of max_results, and returns none of them.",
            hint=f"{FEWER_RESULTS} Or raise omics.memory_limit.",
        )

    def result(self) -> Scored:
        parts, self._parts = self._parts, []
        residues = np.concatenate([np.empty(0), *(part.residues for part in parts)])
        return Scored(Biclusters.join([part.biclusters for part in parts]), residues)
