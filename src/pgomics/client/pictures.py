"""Driver methods that run an analysis and draw it. Genes appear under their symbols."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from pgomics.client.annotations import AnnotationMethods
from pgomics.errors import NotFound, nearest_hint
from pgomics.kernels.correlation.methods import MethodName

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_HEATMAP_GENES = 40


class PictureMethods(AnnotationMethods):
    """`color` is the name of a sample annotation."""

    def plot_samples(self, color: str | None = None) -> "Figure":
        """Each sample's range, and its mean ± sd."""
        from pgomics.report import plots

        return plots.sample_quality(self._call("samples", {}), color=self._color(color))

    def plot_sample_correlation(
        self, color: str | None = None, method: MethodName = "pearson"
    ) -> "Figure":
        """The clustered heat map of the correlations between samples."""
        from pgomics.report import plots

        pairs = self._call("correlate", {"axis": "samples", "method": method})
        return plots.correlation_heatmap(pairs, color=self._color(color), noun="samples")

    def plot_correlation(
        self, genes: Sequence[str] | None = None, method: MethodName = "pearson"
    ) -> "Figure":
        """The clustered heat map of these genes' correlations; by default the 40 most variable."""
        from pgomics.report import plots

        if genes is None:
            genes = list(self._call("genes", {}).nlargest(_HEATMAP_GENES, "sd")["gene"])
        pairs = self._call("correlate", {"genes": genes, "method": method})
        return plots.correlation_heatmap(labelled(pairs, self.gene_labels(), "a", "b"))

    def plot_neighbors(self, gene: str, k: int = 14, method: MethodName = "pearson") -> "Figure":
        """A gene amid the k genes most strongly correlated with it."""
        from pgomics.report import plots

        labels = self.gene_labels()
        neighbors = self._call("neighbors", {"gene": gene, "k": k, "method": method})
        among = None
        if len(neighbors) > 1:
            pairs = self._call("correlate", {"genes": neighbors["gene"], "method": method})
            among = labelled(pairs, labels, "a", "b")
        return plots.neighborhood(
            labels.get(gene, gene), labelled(neighbors, labels, "gene"), among
        )

    def plot_bicluster(self, genes: Sequence[str], samples: Sequence[str]) -> "Figure":
        """A heat map and the profiles of these genes, with the other samples for contrast."""
        from pgomics.report import plots

        everywhere = {"genes": genes, "samples": self._call("samples", {})["sample"]}
        cells = self._call("bicluster_cells", everywhere)
        values = cells.pivot_table("value", "gene", "sample", dropna=False, sort=False)
        if unknown := [sample for sample in samples if sample not in values]:
            raise NotFound(
                f'dataset "{self.name}" has no sample "{unknown[0]}"',
                hint=nearest_hint(str(unknown[0]), values.columns),
            )
        return plots.bicluster(values.rename(index=self.gene_labels()), samples)

    def plot_elementary_matrix(self, level: int, **quantization: Any) -> "Figure":
        """The cells at one level, for the genes that have any. Options are those of `quantize`."""
        from pgomics.report import plots

        cells = self._call("elementary_matrix", {"level": level, **quantization})
        samples = list(self._call("samples", {})["sample"])
        return plots.elementary_matrix(labelled(cells, self.gene_labels(), "gene"), samples=samples)

    def plot_enrichment(self, genes: Sequence[str], collection: str, top: int = 15) -> "Figure":
        """The gene sets most enriched among these genes."""
        from pgomics.report import plots

        found = self._call("enrich", {"genes": genes, "collection": collection})
        return plots.enrichment(found, top=top)

    def _color(self, name: str | None) -> "pd.Series[Any] | None":
        if name is None:
            return None
        annotations = self.sample_annotations()
        if name not in annotations:
            raise NotFound(
                f'the samples have no annotation "{name}"',
                hint=nearest_hint(name, annotations.columns),
            )
        return annotations[name]


def labelled(rows: pd.DataFrame, labels: Mapping[str, str], *columns: str) -> pd.DataFrame:
    """The rows with the genes in these columns under their labels."""
    return rows.assign(**{c: [labels.get(gene, gene) for gene in rows[c]] for c in columns})
