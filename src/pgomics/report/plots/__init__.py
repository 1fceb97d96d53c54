"""Pictures of results. Each function takes DataFrames and returns a matplotlib figure.

Pass `ax` to draw into axes of your own; otherwise pyplot is not involved.
"""

from pgomics.report.plots.biclusters import (
    bicluster,
    bicluster_heatmap,
    bicluster_profiles,
    elementary_matrix,
    enrichment,
)
from pgomics.report.plots.correlation import correlation_heatmap, neighborhood
from pgomics.report.plots.pca import biplot, loadings, scores, scree
from pgomics.report.plots.samples import sample_quality

__all__ = [
    "bicluster",
    "bicluster_heatmap",
    "bicluster_profiles",
    "biplot",
    "correlation_heatmap",
    "elementary_matrix",
    "enrichment",
    "loadings",
    "neighborhood",
    "sample_quality",
    "scores",
    "scree",
]
