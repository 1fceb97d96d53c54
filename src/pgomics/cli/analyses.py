"""Analyses whose commands do more than write the rows of a driver method."""

from typing import Any, Literal

from pgomics.cli.binding import forwards
from pgomics.cli.output import Output
from pgomics.client.dataset import Dataset


@forwards(Dataset.pca)
def pca(
    ds: Dataset,
    out: Output,
    show: Literal["variance", "scores", "loadings"] = "variance",
    **options: Any,
) -> None:
    """Principal components, with samples as the observations, as R's prcomp gives them.

    Args:
        show: What to write. Scores and loadings have a column for each component.
    """
    rows = getattr(ds.pca(**options), show)
    out.write(rows if show == "variance" else rows.reset_index())


@forwards(Dataset.neighbors)
def neighbors(ds: Dataset, out: Output, **options: Any) -> None:
    """The genes most strongly correlated with one gene."""
    rows = ds.neighbors(**options)
    if out.format in ("graphml", "edges"):
        rows = rows.rename(columns={"gene": "b"}).assign(a=options["gene"])
    out.write(rows)
