"""Driver methods for PCA and the singular value decomposition."""

from collections.abc import Sequence
from typing import Literal

import pandas as pd

from pgomics.client.base import DatasetBase
from pgomics.client.matrix_algebra import MatrixMethods
from pgomics.client.pca_model import PcaModel
from pgomics.operations.pca.inputs import Center, Missing
from pgomics.operations.pca.solving import EngineName, Side


class PcaMethods(DatasetBase):
    def pca(
        self,
        k: int | None = 10,
        scale: bool = False,
        engine: EngineName = "auto",
        model: str | None = None,
        store: bool = True,
        variance: float | None = None,
        top_variable: int | None = None,
        missing: Missing = "fit",
        align_to: str | None = None,
        side: Side = "auto",
        max_iterations: int = 200,
    ) -> PcaModel:
        """Principal components, with samples as the observations, as R's prcomp gives them.

        Args:
            k: The number of components; None for all.
            scale: Divide each gene by its standard deviation.
            engine: What computes the decomposition.
            model: The name to store the model under; by default the dataset's.
            store: Store the model. Without it there are no scores or loadings to read.
            variance: In place of k, as many components as explain this share of the variance.
            top_variable: Use only this many genes, those of largest variance.
            missing: What to do about missing cells.
            align_to: Give each component the sign that it has in this model.
            side: Solve the samples × samples or the genes × genes matrix; by default the smaller.
            max_iterations: The most passes for fitting to the observed cells.
        """
        table = self._call("pca", locals())
        return PcaModel.fitted(self._session, model or self.name, table, stored=store)

    def svd(
        self,
        k: int | None = 10,
        center: Center = "gene",
        engine: EngineName = "auto",
        missing: Missing = "fit",
        side: Side = "auto",
        max_iterations: int = 200,
        *,
        into: str | None = None,
    ) -> pd.DataFrame:
        """The singular value decomposition: a row for each entry of S, V, U and US.

        Args:
            k: The number of components; None for all.
            center: What is subtracted first. sample_correlation also scales each sample.
            engine: What computes the decomposition.
            missing: What to do about missing cells.
            side: Solve the samples × samples or the genes × genes matrix; by default the smaller.
            max_iterations: The most passes for fitting to the observed cells.
        """
        return self._call("svd", locals())

    def pca_parallel_analysis(
        self,
        k: int | None = 20,
        scale: bool = False,
        top_variable: int | None = None,
        missing: Literal["mean", "zero", "drop_genes", "error"] = "mean",
        permutations: int = 50,
        alpha: float = 0.05,
        seed: int = 0,
        *,
        into: str | None = None,
    ) -> pd.DataFrame:
        """Horn's parallel analysis: which components explain more than shuffled genes do.

        Args:
            k: The number of components to test.
            scale: Divide each gene by its standard deviation.
            top_variable: Use only this many genes, those of largest variance.
            missing: What to do about missing cells.
            permutations: The number of shuffled matrices.
            alpha: The largest p at which a component is retained.
            seed: Fixes the shuffles.
        """
        return self._call("pca_parallel_analysis", locals())

    def pca_explain(self, scale: bool = False, *, into: str | None = None) -> pd.DataFrame:
        """The SQL that the engine sql generates for PCA. Runs none of it.

        Args:
            scale: Divide each gene by its standard deviation.
        """
        return self._call("pca_explain", locals())

    def gram_matrix(
        self,
        center: Center = "gene",
        engine: Literal["blas", "sql"] = "blas",
        *,
        into: str | None = None,
    ) -> pd.DataFrame:
        """The samples × samples matrix XᵀX: the first step of the SVD.

        Args:
            center: What is subtracted first. sample_correlation also scales each sample.
            engine: What computes it.
        """
        return self._call("gram_matrix", locals())


class ModelMethods(MatrixMethods):
    """Methods of the connection. Each takes a model's name, or the model itself."""

    def models(self) -> pd.DataFrame:
        """The PCA models that you own or that are shared with you."""
        return self._session.sql("SELECT * FROM omics.models ORDER BY name, owner", None)

    def model(self, name: str, owner: str | None = None) -> PcaModel:
        """A stored PCA model: your own of that name, else the only one shared with you."""
        return PcaModel.opened(self._session, name, owner)

    def drop_model(self, name: str, if_exists: bool = False) -> None:
        """Delete a PCA model.

        Args:
            name: The model.
            if_exists: Do nothing if there is none of that name.
        """
        self._call("drop_model", locals())

    def pca_variance(
        self, model: str, owner: str | None = None, *, into: str | None = None
    ) -> pd.DataFrame:
        """Each component's standard deviation and share of the variance.

        Args:
            model: The model.
            owner: Whose model, if several of that name are shared with you.
        """
        return self._call("pca_variance", locals())

    def pca_scores(
        self, model: str, owner: str | None = None, *, into: str | None = None
    ) -> pd.DataFrame:
        """Where each sample lies on each component.

        Args:
            model: The model.
            owner: Whose model, if several of that name are shared with you.
        """
        return self._call("pca_scores", locals())

    def pca_loadings(
        self, model: str, owner: str | None = None, *, into: str | None = None
    ) -> pd.DataFrame:
        """The weight of each gene in each component.

        Args:
            model: The model.
            owner: Whose model, if several of that name are shared with you.
        """
        return self._call("pca_loadings", locals())

    def pca_top_genes(
        self, model: str, n: int = 10, owner: str | None = None, *, into: str | None = None
    ) -> pd.DataFrame:
        """The genes of largest absolute loading in each component.

        Args:
            model: The model.
            n: Genes for each component.
            owner: Whose model, if several of that name are shared with you.
        """
        return self._call("pca_top_genes", locals())

    def pca_elbow(
        self, model: str, owner: str | None = None, *, into: str | None = None
    ) -> pd.DataFrame:
        """The component at the elbow of the scree plot.

        Args:
            model: The model.
            owner: Whose model, if several of that name are shared with you.
        """
        return self._call("pca_elbow", locals())

    def pca_associations(
        self, model: str, owner: str | None = None, *, into: str | None = None
    ) -> pd.DataFrame:
        """Test each component against each sample annotation.

        Args:
            model: The model.
            owner: Whose model, if several of that name are shared with you.
        """
        return self._call("pca_associations", locals())

    def pca_outliers(
        self,
        model: str,
        k: int | None = None,
        alpha: float = 0.05,
        owner: str | None = None,
        *,
        into: str | None = None,
    ) -> pd.DataFrame:
        """Each sample's Hotelling T² and residual distance.

        Args:
            model: The model.
            k: Use only the first k components.
            alpha: The false discovery rate at which a sample counts as an outlier.
            owner: Whose model, if several of that name are shared with you.
        """
        return self._call("pca_outliers", locals())

    def pca_project(
        self,
        model: str,
        dataset: str,
        min_coverage: float = 0.5,
        dataset_owner: str | None = None,
        owner: str | None = None,
        *,
        into: str | None = None,
    ) -> pd.DataFrame:
        """The scores of a dataset's samples on a model's components.

        Args:
            model: The model.
            dataset: The samples to place. Genes are matched by name.
            min_coverage: The least share of the model's genes that a sample must have.
            dataset_owner: Whose dataset, if several of that name are shared with you.
            owner: Whose model, if several of that name are shared with you.
        """
        return self._call("pca_project", locals())

    def pca_reconstruct(
        self,
        model: str,
        k: int | None = None,
        genes: Sequence[str] | None = None,
        owner: str | None = None,
        *,
        into: str | None = None,
    ) -> pd.DataFrame:
        """The matrix that the components give back, a row for each cell.

        Args:
            model: The model.
            k: Use only the first k components.
            genes: Only these genes.
            owner: Whose model, if several of that name are shared with you.
        """
        return self._call("pca_reconstruct", locals())
