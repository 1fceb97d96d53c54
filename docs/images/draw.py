"""Draws report.png from the dataset that `pgomics demo` leaves: python docs/images/draw.py"""

from pathlib import Path

import pgomics
from pgomics.report import plots
from pgomics.report.plots.style import new_figure

with pgomics.connect() as db:
    ds = db.dataset("demo")
    figure = new_figure(11, 3.1)
    left, middle, right = figure.subplots(1, 3, width_ratios=(1, 0.9, 1.2))
    modules = [f"module{module}_{gene}" for module in (1, 2, 3) for gene in range(1, 13)]
    markers = [f"treated_{gene}" for gene in range(1, 13)]
    ds.pca(k=2).plot(color="group", ax=left)
    plots.correlation_heatmap(ds.correlate(genes=modules + markers), ax=middle)
    best = ds.bicluster(top=1).iloc[0]
    plots.bicluster_profiles(ds.to_pandas(best["genes"]), best["samples"], ax=right)
    for ax, title in (
        (left, "Principal components"),
        (middle, "Correlation"),
        (right, "Bicluster"),
    ):
        ax.set_title(title, fontsize=10, y=1.14)
    figure.savefig(Path(__file__).with_name("report.png"), dpi=120)
