"""Driver methods for derived datasets."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from pgomics.client.base import Handle
from pgomics.client.dataset import Dataset


class PreparationMethods(Handle):
    def derive_dataset(
        self,
        name: str,
        dataset: str | Dataset,
        genes: Sequence[str] | None = None,
        samples: Sequence[str] | None = None,
        transform: str | Sequence[str] | None = None,
        top_variable: int | None = None,
        impute: Literal["mean", "zero", "knn"] | None = None,
        where_genes: Mapping[str, Any] | None = None,
        where_samples: Mapping[str, Any] | None = None,
        max_missing: float | None = None,
        min_expression: float | None = None,
        min_expressed_samples: int = 1,
        min_sd: float | None = None,
        pseudocount: float = 1,
        neighbors: int = 10,
        batch: str | None = None,
        keep: Sequence[str] | None = None,
        collapse_by: str | None = None,
        collapse: Literal["max_mean", "max_variance", "mean", "median", "sum"] = "max_mean",
        replace: bool = False,
        distribute: bool = False,
        owner: str | None = None,
    ) -> Dataset:
        """Make a dataset from another: select, filter, normalize, impute, correct and collapse.

        Args:
            name: The name of the new dataset.
            dataset: The dataset to start from.
            genes: Only these genes, by name or symbol.
            samples: Only these samples.
            transform: Any of cpm, median_of_ratios, log2, quantile and zscore, in order.
            top_variable: Keep this many genes, those of largest variance after the transforms.
            impute: Fill missing cells with the gene's mean, zero, or from the nearest genes.
            where_genes: Conditions on gene annotations, like where_samples.
            where_samples: Conditions such as {"tissue": ["liver", "lung"], "age": {"min": 40}}.
            max_missing: Keep genes with at most this share of missing cells.
            min_expression: Keep genes that reach this value, before any transform.
            min_expressed_samples: In how many samples a gene must reach min_expression.
            min_sd: Keep genes with at least this standard deviation after the transforms.
            pseudocount: What log2 adds to each value first.
            neighbors: How many genes knn imputation averages.
            batch: The sample annotation whose effect is removed.
            keep: Sample annotations whose effects batch removal must keep.
            collapse_by: Make one gene of the probes that share this gene annotation.
            collapse: Which probe stands for a gene, or how its probes are merged.
            replace: Replace a dataset of that name.
            distribute: Store the cells on the shards.
            owner: Whose dataset to start from, if several of its name are shared with you.
        """
        if transform is not None and not isinstance(transform, str):
            transform = ", ".join(transform)
        self._call("derive_dataset", locals())
        return Dataset.open(self._session, name)
