"""Whether the samples are on one scale."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pgomics.report.plots import style


def sample_quality(
    samples: pd.DataFrame, *, color: "pd.Series[Any] | None" = None, ax: Axes | None = None
) -> Figure:
    """Each sample's range, and its mean ± sd, from sample, mean, sd, min, max."""
    style.require_rows(samples, "samples")
    figure, ax = style.canvas(ax, 10.4, 2.8)
    names, x = pd.Index(samples["sample"]), np.arange(len(samples))
    mean, sd, low, high = samples[["mean", "sd", "min", "max"]].astype(float).to_numpy().T
    colors = style.BLUE if color is None else style.annotation_colors(ax, color, names)
    width, many = float(np.clip(400 / len(x), 0.3, 14)), len(x) > 500
    ax.vlines(x, low, high, color=style.GREY, lw=min(width, 0.8), rasterized=many)
    ax.vlines(x, mean - sd, mean + sd, color=colors, lw=width, rasterized=many)
    ax.scatter(x, mean, marker="_", s=width**2, color=style.INK, zorder=3, rasterized=many)
    ax.set(xlim=(-1, len(x)), ylabel="range, and mean ± sd")
    style.name_ticks(ax, "x", names, "samples", most=70)
    return figure
