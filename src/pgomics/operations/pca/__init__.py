"""Principal components, the singular value decomposition, and the steps that lead to it."""

from pgomics.operations.pca.applying import pca_project, pca_reconstruct
from pgomics.operations.pca.diagnostics import pca_associations, pca_outliers, pca_parallel_analysis
from pgomics.operations.pca.fitting import pca, svd
from pgomics.operations.pca.models import drop_model
from pgomics.operations.pca.steps import eigen, gram_matrix, pca_explain, qr_step, tridiagonalize

__all__ = [
    "drop_model",
    "eigen",
    "gram_matrix",
    "pca",
    "pca_associations",
    "pca_explain",
    "pca_outliers",
    "pca_parallel_analysis",
    "pca_project",
    "pca_reconstruct",
    "qr_step",
    "svd",
    "tridiagonalize",
]
