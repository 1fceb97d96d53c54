"""Driver methods for quantization and the exact bicluster searches."""

from collections.abc import Sequence

import pandas as pd

from pgomics.client.base import DatasetBase
from pgomics.kernels.exact_biclusters.patterns import Approach, Engine, Pattern, Search
from pgomics.kernels.quantization.rules import Missing, Scale, Scope


class ExactBiclusterMethods(DatasetBase):
    def quantize(
        self,
        levels: int | None = None,
        width: float | None = None,
        scope: Scope = "matrix",
        missing: Missing = "skip",
        quantiles: int | None = None,
        discrete: bool = False,
        scale: Scale = "linear",
        *,
        into: str | None = None,
    ) -> pd.DataFrame:
        """Sort the cells into levels, list the occupied ones, and store their bitmaps.

        Args:
            levels: This many intervals of equal width.
            width: Intervals of this width, from the least value up.
            scope: Quantize the whole matrix, or each gene by itself.
            missing: Leave missing cells out, or take them as zero.
            quantiles: This many levels with equally many cells.
            discrete: Make each distinct value a level.
            scale: With "log", a level is a sign and a range of log2 |value|.
        """
        return self._call("quantize", locals())

    def elementary_matrix(
        self,
        level: int,
        levels: int | None = None,
        width: float | None = None,
        scope: Scope = "matrix",
        missing: Missing = "skip",
        quantiles: int | None = None,
        discrete: bool = False,
        scale: Scale = "linear",
        *,
        into: str | None = None,
    ) -> pd.DataFrame:
        """The cells at one level. The other arguments are those of `quantize`.

        Args:
            level: A level that `quantize` lists.
        """
        return self._call("elementary_matrix", locals())

    def shared_levels(
        self,
        genes: Sequence[str],
        levels: int | None = None,
        width: float | None = None,
        scope: Scope = "matrix",
        missing: Missing = "skip",
        quantiles: int | None = None,
        discrete: bool = False,
        scale: Scale = "linear",
        *,
        into: str | None = None,
    ) -> pd.DataFrame:
        """The samples where genes share a level. The other arguments are those of `quantize`.

        Args:
            genes: Names or symbols.
        """
        return self._call("shared_levels", locals())

    def all_biclusters(
        self,
        pattern: Pattern,
        min_genes: int = 2,
        min_samples: int = 2,
        levels: int | None = None,
        width: float | None = None,
        scope: Scope = "matrix",
        missing: Missing = "skip",
        search: Search = "complete",
        max_results: int | None = 5_000_000,
        quantiles: int | None = None,
        discrete: bool = False,
        max_residue: float | None = None,
        with_genes: Sequence[str] | None = None,
        with_samples: Sequence[str] | None = None,
        engine: Engine = "auto",
        approach: Approach = 3,
        reference_genes: Sequence[str] | None = None,
        reference_samples: Sequence[str] | None = None,
        *,
        into: str | None = None,
    ) -> pd.DataFrame:
        """Each maximal bicluster of the quantized matrix, once, largest first.

        Args:
            pattern: What the levels of a bicluster have in common.
            min_genes: The fewest genes of a bicluster.
            min_samples: The fewest samples of a bicluster.
            levels: Quantize into this many intervals of equal width.
            width: Quantize into intervals of this width.
            scope: Quantize the whole matrix, or each gene by itself.
            missing: Leave missing cells out, or take them as zero.
            search: "principal" finds only what the paper's Algorithms 2 to 4 find.
            max_results: Fail if there are more biclusters than this.
            quantiles: Quantize into this many levels with equally many cells.
            discrete: Take the values as they are.
            max_residue: Keep only biclusters whose mean squared residue is below this.
            with_genes: Only biclusters that contain all these genes.
            with_samples: Only biclusters that contain all these samples.
            engine: Compiled code or SQL; both give the same rows.
            approach: The paper's way to a coherent pattern in the principal search.
            reference_genes: The genes that approaches 1 and 3 subtract; by default all.
            reference_samples: The samples that approaches 1 and 2 subtract; by default all.
        """
        return self._call("all_biclusters", locals())

    def count_biclusters(
        self,
        pattern: Pattern,
        min_genes: int = 2,
        min_samples: int = 2,
        levels: int | None = None,
        width: float | None = None,
        scope: Scope = "matrix",
        missing: Missing = "skip",
        search: Search = "complete",
        max_results: int | None = 100_000_000,
        quantiles: int | None = None,
        discrete: bool = False,
        max_residue: float | None = None,
        with_genes: Sequence[str] | None = None,
        with_samples: Sequence[str] | None = None,
        engine: Engine = "auto",
        approach: Approach = 3,
        reference_genes: Sequence[str] | None = None,
        reference_samples: Sequence[str] | None = None,
    ) -> int:
        """How many rows `all_biclusters` would give for these arguments, without listing them."""
        return int(self._call("count_biclusters", locals())["count_biclusters"][0])

    def stable_biclusters(
        self,
        pattern: Pattern,
        min_genes: int = 2,
        min_samples: int = 2,
        levels: int | None = None,
        width: float | None = None,
        scope: Scope = "matrix",
        missing: Missing = "skip",
        spread: float = 0.1,
        steps: int = 2,
        min_stability: float = 0,
        max_results: int | None = 5_000_000,
        max_residue: float | None = None,
        *,
        into: str | None = None,
    ) -> pd.DataFrame:
        """The rows of `all_biclusters` that persist at nearby widths, with the genes that stay.

        Args:
            spread: How far the width varies, as a share of itself.
            steps: How many widths to try on each side.
            min_stability: The least share of a bicluster's genes that must stay.
        """
        return self._call("stable_biclusters", locals())

    def bicluster_sql(
        self,
        pattern: Pattern,
        min_genes: int = 2,
        min_samples: int = 2,
        levels: int | None = None,
        width: float | None = None,
        scope: Scope = "matrix",
        missing: Missing = "skip",
        search: Search = "complete",
        approach: Approach = 3,
    ) -> str:
        """The first statement that `all_biclusters` runs for these arguments on the sql engine."""
        return str(self._call("bicluster_sql", locals())["bicluster_sql"][0])

    def mean_squared_residue(
        self, genes: Sequence[str], samples: Sequence[str], missing: Missing = "skip"
    ) -> float:
        """How far these genes and samples are from an additive pattern; NaN if they have no cells.

        Args:
            genes: Names or symbols.
            samples: Names.
            missing: Leave missing cells out, or take them as zero.
        """
        return float(self._call("mean_squared_residue", locals())["mean_squared_residue"][0])

    def bicluster_cells(
        self,
        genes: Sequence[str],
        samples: Sequence[str],
        missing: Missing = "skip",
        *,
        into: str | None = None,
    ) -> pd.DataFrame:
        """A row per cell, with its value and residue. Arguments as in `mean_squared_residue`."""
        return self._call("bicluster_cells", locals())
