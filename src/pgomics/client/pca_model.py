"""A fitted PCA model, as the driver gives it."""

from collections.abc import Sequence
from html import escape
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import pandas as pd

from pgomics.client.base import DatasetBase, NamedHandle
from pgomics.client.pictures import PictureMethods
from pgomics.client.session import Session
from pgomics.errors import Conflict, InvalidArgument, NotFound, nearest_hint
from pgomics.kernels.arrays import Floats
from pgomics.operations.database import Database
from pgomics.operations.pca.models import Model, find_model

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Loadings up to this many are fetched with the model, so that they outlive a refit under its name.
_MOST_LOADINGS_AT_ONCE = 250_000
_PLOTS = ("scores", "scree", "loadings", "biplot")


class _Stored(NamedTuple):
    id: int
    dataset_id: int
    scores: pd.DataFrame


class PcaModel(NamedHandle):
    """`variance` has the rows of `omics.pca`. `scores` and `loadings` have a column per component.

    It stands for one fit: once that is replaced in the database, its methods raise `Conflict`.
    """

    _kind = "model"

    def __init__(self, session: Session, name: str, variance: pd.DataFrame) -> None:
        super().__init__(session, name)
        self.variance = variance
        self._stored: _Stored | None = None
        self._loadings: pd.DataFrame | None = None

    @classmethod
    def fitted(
        cls, session: Session, name: str, variance: pd.DataFrame, *, stored: bool
    ) -> "PcaModel":
        model = cls(session, name, variance)
        if stored:
            with session.reading() as db:
                if db.can_write:
                    model._attach(db, db.user)
        return model

    @classmethod
    def opened(cls, session: Session, name: str, owner: str | None) -> "PcaModel":
        with session.reading() as db:
            variance = session.call("pca_variance", {"model": name, "owner": owner}, None)
            model = cls(session, name, variance)
            model._attach(db, owner)
        return model

    @property
    def scores(self) -> pd.DataFrame:
        """Samples × components, as `x` of R's prcomp."""
        return self._require_stored().scores

    @property
    def loadings(self) -> pd.DataFrame:
        """Genes × components, as `rotation` of R's prcomp."""
        if self._loadings is None:
            with self._session.reading() as db:
                self._implied()
                self._loadings = _read_loadings(find_model(db, self.name, self.owner))
        return self._loadings

    @property
    def stale(self) -> bool:
        """Whether the dataset has changed or gone since the fit."""
        query = "SELECT stale FROM omics.models WHERE name = %(model)s AND owner = %(owner)s"
        return bool(self._session.sql(query, self._implied())["stale"].item())

    def top_genes(self, n: int = 10) -> pd.DataFrame:
        """The genes of largest absolute loading in each component."""
        return self._call("pca_top_genes", locals())

    def elbow(self) -> int:
        """The component at the elbow of the scree plot."""
        return int(self._call("pca_elbow", locals())["component"].item())

    def associations(self) -> pd.DataFrame:
        """The test of each component against each sample annotation."""
        return self._call("pca_associations", locals())

    def outliers(self, k: int | None = None, alpha: float = 0.05) -> pd.DataFrame:
        """Each sample's Hotelling T² and residual distance, from the first k components."""
        return self._call("pca_outliers", locals())

    def project(self, dataset: str | DatasetBase, min_coverage: float = 0.5) -> pd.DataFrame:
        """The scores of another dataset's samples, as the rows of `omics.pca_project`."""
        return self._call("pca_project", locals())

    def reconstruct(self, k: int | None = None, genes: Sequence[str] | None = None) -> pd.DataFrame:
        """The matrix that the first k components give back, a row for each cell."""
        return self._call("pca_reconstruct", locals())

    def drop(self) -> None:
        """Delete it from the database."""
        self._implied()
        self._call("drop_model", {"name": self})

    def plot(
        self,
        kind: Literal["scores", "scree", "loadings", "biplot"] = "scores",
        *,
        color: "str | pd.Series[Any] | None" = None,
        **options: Any,
    ) -> "Figure":
        """Draw it. `options` go to the function of that name in `pgomics.report.plots`.

        Args:
            kind: The picture. A model with one component, or none stored, has only a scree plot.
            color: A sample annotation's name, or values indexed by sample.
        """
        from pgomics.report import plots

        if kind not in _PLOTS:
            raise InvalidArgument(f'unknown kind "{kind}"', hint=nearest_hint(kind, _PLOTS))
        if kind == "loadings":
            return plots.loadings(self._labelled_loadings(), **options)
        if kind == "scree" or self._stored is None or len(self.variance) < 2:
            return plots.scree(self.variance, **options)
        options["color"] = self._annotation(color) if isinstance(color, str) else color
        scores = _long(self.scores, "score")
        if kind == "biplot":
            return plots.biplot(scores, self._labelled_loadings(), self.variance, **options)
        return plots.scores(scores, self.variance, **options)

    def __repr__(self) -> str:
        explained = self.variance["cumulative_ratio"].iloc[-1]
        return (
            f"<PcaModel {self.name!r}: {len(self.variance):,} components"
            f" explain {explained:.1%} of the variance>"
        )

    def _repr_html_(self) -> str:
        return f"<p>{escape(repr(self)[1:-1])}</p>{self.variance.to_html(index=False, max_rows=20)}"

    def _attach(self, db: Database, owner: str | None) -> None:
        model = find_model(db, self.name, owner)
        self.owner = model.owner
        scores = _wide(model.scores(), model.samples, "sample")
        self._stored = _Stored(model.id, model.dataset_id, scores)
        if model.n_genes * model.n_components <= _MOST_LOADINGS_AT_ONCE:
            self._loadings = _read_loadings(model)

    def _require_stored(self) -> _Stored:
        if self._stored is None:
            raise NotFound(
                f'model "{self.name}" was not stored',
                hint="Fit it with store=True, or get the vectors from svd().",
            )
        return self._stored

    def _implied(self) -> dict[str, Any]:
        fit = self._require_stored().id
        if self._session.sql("SELECT 1 FROM omics_store.model WHERE id = %s", [fit]).empty:
            raise Conflict(
                f'model "{self.name}" has been replaced or dropped',
                hint="To keep several fits, give each its own name with model=.",
            )
        return {"model": self.name, "owner": self.owner}

    def _dataset(self) -> PictureMethods | None:
        query = "SELECT name, owner FROM omics_store.dataset WHERE id = %s"
        found = self._session.sql(query, [self._require_stored().dataset_id])
        return None if found.empty else PictureMethods(self._session, *found.iloc[0])

    def _annotation(self, name: str) -> "pd.Series[Any] | None":
        if (dataset := self._dataset()) is None:
            raise NotFound(f'the dataset of model "{self.name}" has gone, with its annotations')
        return dataset._color(name)

    def _labelled_loadings(self) -> pd.DataFrame:
        labels = dataset.gene_labels() if (dataset := self._dataset()) else {}
        return _long(self.loadings.rename(index=labels), "loading")


def _read_loadings(model: Model) -> pd.DataFrame:
    return _wide(model.loadings(), model.genes, "gene")


def _wide(by_component: Floats, names: list[str], noun: str) -> pd.DataFrame:
    columns = [f"PC{number}" for number in range(1, len(by_component) + 1)]
    return pd.DataFrame(by_component.T, pd.Index(names, name=noun), columns, copy=False)


def _long(wide: pd.DataFrame, value: str) -> pd.DataFrame:
    numbered = wide.set_axis(range(1, wide.shape[1] + 1), axis=1)
    return numbered.melt(var_name="component", value_name=value, ignore_index=False).reset_index()
