"""Driver methods for correlation."""

from collections.abc import Sequence

import pandas as pd

from pgomics.client.base import DatasetBase
from pgomics.kernels.correlation.methods import MethodName
from pgomics.kernels.correlation.sweep import Sign
from pgomics.operations.arguments import Axis
from pgomics.operations.correlation.pairs import EngineName
from pgomics.operations.correlation.traits import CorrelationName
from pgomics.sqlgen.correlation import SqlEngineName


class CorrelationMethods(DatasetBase):
    def correlate(
        self,
        method: MethodName = "pearson",
        genes: Sequence[str] | None = None,
        top_k: int | None = None,
        min_abs_r: float | None = None,
        axis: Axis = "genes",
        engine: EngineName = "auto",
        min_n: int | None = None,
        max_fdr: float | None = None,
        sign: Sign = "any",
        samples: Sequence[str] | None = None,
        against: str | DatasetBase | None = None,
        against_genes: Sequence[str] | None = None,
        max_p_outliers: float = 1,
        max_pairs: int = 25_000_000,
        against_owner: str | None = None,
        *,
        into: str | None = None,
    ) -> pd.DataFrame:
        """Correlate each pair of genes, or find each gene's strongest partners.

        Args:
            method: The measure. A pair uses the samples that both its genes have.
            genes: Use only these genes, by name or symbol.
            top_k: Give each gene its partners of largest |r|, in place of each pair once.
            min_abs_r: Keep the pairs with |r| at least this.
            axis: Whether genes or samples are correlated.
            engine: "auto" is "blas"; the others compute the same in generated SQL.
            min_n: Keep the pairs that share this many samples. With top_k, half by default.
            max_fdr: Keep the pairs that pass Benjamini-Hochberg over all pairs at this rate.
            sign: Keep only positive, or only negative, correlations.
            samples: Use only these samples.
            against: Take b from this dataset, matching samples by name. It may be the same one.
            against_genes: Take b from these genes only.
            max_p_outliers: For bicor, the largest share of outliers on either side of the median.
            max_pairs: Refuse a result with more rows than this.
            against_owner: The owner of against, if several have a dataset of that name.
        """
        return self._call("correlate", locals())

    def neighbors(
        self,
        gene: str,
        k: int = 10,
        method: MethodName = "pearson",
        min_n: int | None = None,
        sign: Sign = "any",
        samples: Sequence[str] | None = None,
        max_p_outliers: float = 1,
        *,
        into: str | None = None,
    ) -> pd.DataFrame:
        """The genes most strongly correlated with one gene.

        Args:
            gene: Its name or symbol.
            k: How many genes to give.
            method: The measure.
            min_n: The fewest samples that a neighbour must share; half by default.
            sign: Keep only positive, or only negative, correlations.
            samples: Use only these samples.
            max_p_outliers: For bicor, the largest share of outliers on either side of the median.
        """
        return self._call("neighbors", locals())

    def correlate_trait(
        self,
        annotation: str,
        method: MethodName = "pearson",
        genes: Sequence[str] | None = None,
        reference: str | None = None,
        level: str | None = None,
        min_n: int | None = None,
        samples: Sequence[str] | None = None,
        max_p_outliers: float = 1,
        *,
        into: str | None = None,
    ) -> pd.DataFrame:
        """Correlate each gene with a numeric or two-valued sample annotation.

        Args:
            annotation: The annotation's name.
            method: The measure.
            genes: Use only these genes, by name or symbol.
            reference: The value coded 0; by default the first of two.
            level: The value coded 1. Given alone, it is set against all others.
            min_n: Keep the genes that share this many samples with the annotation.
            samples: Use only these samples.
            max_p_outliers: For bicor, the largest share of outliers on either side of the median.
        """
        return self._call("correlate_trait", locals())

    def differential_correlation(
        self,
        annotation: str | None = None,
        method: CorrelationName = "pearson",
        genes: Sequence[str] | None = None,
        top_k: int | None = None,
        min_abs_z: float | None = None,
        reference: str | None = None,
        level: str | None = None,
        min_n: int | None = None,
        max_fdr: float | None = None,
        sign: Sign = "any",
        reference_samples: Sequence[str] | None = None,
        level_samples: Sequence[str] | None = None,
        against_genes: Sequence[str] | None = None,
        max_p_outliers: float = 1,
        max_pairs: int = 25_000_000,
        *,
        into: str | None = None,
    ) -> pd.DataFrame:
        """Test how each pair's correlation differs between two groups of samples.

        Args:
            annotation: The sample annotation that gives the groups.
            method: The measure.
            genes: Use only these genes, by name or symbol.
            top_k: Give each gene its partners of largest |z|, in place of each pair once.
            min_abs_z: Keep the pairs with |z| at least this.
            reference: The first group's value; by default the first of two.
            level: The second group's value. Given alone, it is set against all others.
            min_n: The fewest samples that a pair must share in each group. With top_k, half the
                smaller group by default.
            max_fdr: Keep the pairs that pass Benjamini-Hochberg over all pairs at this rate.
            sign: Keep only the pairs whose r is higher, or only those whose r is lower, in level.
            reference_samples: The first group by sample name, in place of an annotation.
            level_samples: The second group by sample name.
            against_genes: Take b from these genes.
            max_p_outliers: For bicor, the largest share of outliers on either side of the median.
            max_pairs: Refuse a result with more rows than this.
        """
        return self._call("differential_correlation", locals())

    def nlq(
        self,
        genes: Sequence[str] | None = None,
        axis: Axis = "genes",
        samples: Sequence[str] | None = None,
        max_pairs: int = 25_000_000,
        *,
        into: str | None = None,
    ) -> pd.DataFrame:
        """The sufficient statistics n, L and Q of each pair, and of each gene with itself.

        Args:
            genes: Use only these genes, by name or symbol.
            axis: Whether pairs of genes or of samples are summed.
            samples: Use only these samples.
            max_pairs: Refuse a result with more rows than this.
        """
        return self._call("nlq", locals())

    def explain(
        self,
        engine: SqlEngineName = "sql_i",
        method: MethodName = "pearson",
        genes: Sequence[str] | None = None,
        min_abs_r: float | None = None,
        axis: Axis = "genes",
        samples: Sequence[str] | None = None,
        max_p_outliers: float = 1,
        *,
        into: str | None = None,
    ) -> pd.DataFrame:
        """The SQL that an engine of correlate would run, a statement to a row.

        Args:
            engine: One of the five SQL engines.
            method: The measure.
            genes: Use only these genes, by name or symbol.
            min_abs_r: Keep the pairs with |r| at least this.
            axis: Whether genes or samples are correlated.
            samples: Use only these samples.
            max_p_outliers: For bicor, the largest share of outliers on either side of the median.
        """
        return self._call("explain", locals())
