"""A bicluster's heat map and profiles, an elementary matrix, and enrichment."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from pgomics.report.plots import style

_SIGNIFICANT_FDR = 0.05
_MOST_COLORED_LINES = len(style.CATEGORIES)
_SMALLEST_P = np.finfo(float).tiny


def bicluster(values: pd.DataFrame, samples: Sequence[str] | None = None) -> Figure:
    """The heat map and the profiles side by side, with the arguments of either."""
    figure = style.new_figure(10.4, 3.6)
    bicluster_heatmap(values, samples, ax=figure.add_subplot(1, 2, 1))
    bicluster_profiles(values, samples, ax=figure.add_subplot(1, 2, 2))
    return figure


def bicluster_heatmap(
    values: pd.DataFrame, samples: Sequence[str] | None = None, *, ax: Axes | None = None
) -> Figure:
    """A bicluster's values, with its genes as the index and samples as columns.

    Given its `samples`, the other columns are drawn to the right of a line, for contrast.
    """
    ordered, inside = _ordered(values, samples)
    figure, ax = style.canvas(ax, 5.6, 4.2)
    low, high = np.nanpercentile(ordered, [1, 99])
    if low < 0 < high:
        high = max(-low, high)
        image = ax.imshow(ordered, cmap=style.DIVERGING, vmin=-high, vmax=high, aspect="auto")
    else:
        image = ax.imshow(ordered, cmap=style.SEQUENTIAL, vmin=low, vmax=high, aspect="auto")
    if inside < ordered.shape[1]:
        ax.axvline(inside - 0.5, color="white", lw=3)
    ax.spines[:].set_visible(False)
    style.color_bar(ax, image, "value")
    style.name_ticks(ax, "y", ordered.index, "genes", most=28)
    _name_samples(ax, ordered, inside)
    return figure


def bicluster_profiles(
    values: pd.DataFrame, samples: Sequence[str] | None = None, *, ax: Axes | None = None
) -> Figure:
    """A line for each gene across the samples, as the biclustering paper draws its figures.

    The arguments are those of `bicluster_heatmap`.
    """
    ordered, inside = _ordered(values, samples)
    figure, ax = style.canvas(ax, 5.6, 3.6)
    n_genes, n_samples = ordered.shape
    lines = np.stack(np.broadcast_arrays(np.arange(n_samples), ordered.to_numpy()), axis=-1)
    few = n_genes <= _MOST_COLORED_LINES
    alpha = float(np.clip(4 / np.sqrt(n_genes) - 0.1, 0.08, 1))
    for part, colors in (
        (lines[:, inside:], style.GREY),
        (lines[:, :inside], style.CATEGORIES if few else style.BLUE),
    ):
        drawn = LineCollection(list(part), colors=colors, linewidths=0.8, alpha=alpha)
        drawn.set_rasterized(ordered.size > 3000)
        ax.add_collection(drawn)
    if few:
        style.legend(
            ax, list(zip(map(style.literal, ordered.index), style.CATEGORIES, strict=False))
        )
    else:
        ax.plot(ordered.iloc[:, :inside].mean().to_numpy(), color=style.INK, lw=1.4)
    ax.autoscale_view()
    ax.set(xlim=(-0.5, n_samples - 0.5), ylabel="value")
    _name_samples(ax, ordered, inside)
    return figure


def elementary_matrix(
    cells: pd.DataFrame,
    genes: Sequence[str] | None = None,
    samples: Sequence[str] | None = None,
    *,
    ax: Axes | None = None,
) -> Figure:
    """The cells (gene, sample) that hold one level, dark on light.

    `genes` and `samples` give the rows and columns; by default, those that occur in `cells`.
    """
    style.require_rows(cells, "cells")
    rows = pd.Index(cells["gene"].unique() if genes is None else genes)
    columns = pd.Index(cells["sample"].unique() if samples is None else samples)
    row, column = (
        rows.get_indexer(pd.Index(cells["gene"])),
        columns.get_indexer(pd.Index(cells["sample"])),
    )
    shown = (row >= 0) & (column >= 0)
    ones = np.zeros((len(rows), len(columns)), np.uint8)
    ones[row[shown], column[shown]] = 1
    figure, ax = style.canvas(ax, 4.8, 4.8)
    shades = LinearSegmentedColormap.from_list("ones", ["#F1F3F5", style.INK])
    ax.imshow(ones, cmap=shades, vmin=0, vmax=1, aspect="auto")
    ax.spines[:].set_visible(False)
    style.name_ticks(ax, "x", columns, "samples")
    style.name_ticks(ax, "y", rows, "genes")
    return figure


def enrichment(results: pd.DataFrame, *, top: int = 15, ax: Axes | None = None) -> Figure:
    """The most enriched gene sets, from gene_set, overlap, p, fdr. Grey ones miss 5% FDR."""
    best = results.sort_values("p", kind="stable").head(top).iloc[::-1]
    style.require_rows(best, "gene sets")
    figure, ax = style.canvas(ax, 6.6, 0.9 + 0.22 * len(best))
    fdr = best["fdr"].to_numpy(float)
    bars = ax.barh(
        range(len(best)),
        -np.log10(np.maximum(fdr, _SMALLEST_P)),
        color=np.where(fdr <= _SIGNIFICANT_FDR, style.BLUE, style.GREY),
        height=0.7,
    )
    overlaps = [f"{count:,} gene{'s' * (count != 1)}" for count in best["overlap"]]
    ax.bar_label(bars, overlaps, padding=3, fontsize=style.SMALL - 1, color=style.MUTED)
    ax.axvline(-np.log10(_SIGNIFICANT_FDR), color=style.MUTED, lw=0.7, ls="--", zorder=0)
    ax.set_yticks(range(len(best)), [style.literal(name, 48) for name in best["gene_set"]])
    ax.set_xlabel("−log₁₀ FDR")
    ax.margins(x=0.15, y=0.01)
    return figure


def _ordered(values: pd.DataFrame, samples: Sequence[str] | None) -> tuple[pd.DataFrame, int]:
    """Genes and samples by their means in the bicluster, its samples first; and their number."""
    style.require_rows(values, "cells")
    values = values.astype(float)
    inside = values if samples is None else values[list(samples)]
    columns = inside.mean().sort_values(kind="stable").index
    rows = np.argsort(-inside.mean(axis=1).to_numpy(), kind="stable")
    others = values.columns.difference(columns, sort=False)
    return values.iloc[rows][columns.append(others)], len(columns)


def _name_samples(ax: Axes, ordered: pd.DataFrame, inside: int) -> None:
    style.name_ticks(ax, "x", ordered.columns, "samples")
    if others := ordered.shape[1] - inside:
        ax.set_xlabel(f"its {inside:,} samples, then {others:,} others")
