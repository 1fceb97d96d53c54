"""A bicluster's heat map and profiles, an elementary matrix, and enrichment."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from numpy.typing import NDArray

from pgomics.report.plots import style
from pgomics.text import counted

_SIGNIFICANT_FDR = 0.05
_MOST_COLORED_LINES = len(style.CATEGORIES)
_MOST_UNCENTERED_GENES = 60
_SMALLEST_P = np.finfo(float).tiny


class _Ordered(NamedTuple):
    """The bicluster's own samples are the first `n_inside` columns."""

    values: pd.DataFrame
    n_inside: int
    is_opposed: NDArray[np.bool_]


def bicluster(values: pd.DataFrame, samples: Sequence[str] | None = None) -> Figure:
    """The heat map and the profiles side by side. The levels of many genes would hide their
    pattern, so those are centred.
    """
    figure = style.new_figure(10.4, 3.6)
    center = len(values) > _MOST_UNCENTERED_GENES
    bicluster_heatmap(values, samples, center=center, ax=figure.add_subplot(1, 2, 1))
    bicluster_profiles(values, samples, center=center, ax=figure.add_subplot(1, 2, 2))
    return figure


def bicluster_heatmap(
    values: pd.DataFrame,
    samples: Sequence[str] | None = None,
    *,
    center: bool = False,
    ax: Axes | None = None,
) -> Figure:
    """A bicluster's values, with its genes as the index and samples as columns.

    Given its `samples`, the other columns are drawn to the right of a line, for contrast.
    `center` subtracts each gene's mean.
    """
    ordered, inside, _ = _ordered(values, samples, center)
    figure, ax = style.canvas(ax, 5.6, 4.2)
    low, high = np.nanpercentile(ordered, [1, 99])
    shades = style.SEQUENTIAL
    if center or low < 0 < high:
        high = max(-low, high) or 1
        low, shades = -high, style.DIVERGING
    image = ax.imshow(ordered, cmap=shades, vmin=low, vmax=high, aspect="auto")
    if inside < ordered.shape[1]:
        ax.axvline(inside - 0.5, color="white", lw=3)
    ax.spines[:].set_visible(False)
    style.color_bar(ax, image, "value −\nmean" if center else "value")
    style.name_ticks(ax, "y", ordered.index, "genes", most=28)
    _name_samples(ax, ordered, inside)
    return figure


def bicluster_profiles(
    values: pd.DataFrame,
    samples: Sequence[str] | None = None,
    *,
    center: bool = False,
    ax: Axes | None = None,
) -> Figure:
    """A line for each gene across the samples, as the biclustering paper draws its figures.

    Genes that run against the others are orange. The arguments are those of `bicluster_heatmap`.
    """
    ordered, inside, is_opposed = _ordered(values, samples, center)
    figure, ax = style.canvas(ax, 5.6, 3.6)
    n_genes, n_samples = ordered.shape
    lines = np.stack(np.broadcast_arrays(np.arange(n_samples), ordered.to_numpy()), axis=-1)
    few = n_genes <= _MOST_COLORED_LINES
    alpha = float(np.clip(4 / np.sqrt(n_genes) - 0.1, 0.08, 1))
    by_direction = np.where(is_opposed, style.ORANGE, style.BLUE).tolist()
    for part, colors in (
        (lines[:, inside:], style.GREY),
        (lines[:, :inside], style.CATEGORIES if few else by_direction),
    ):
        drawn = LineCollection(list(part), colors=colors, linewidths=0.8, alpha=alpha)
        drawn.set_rasterized(ordered.size > 3000)
        ax.add_collection(drawn)
    if few:
        style.legend(
            ax, list(zip(map(style.literal, ordered.index), style.CATEGORIES, strict=False))
        )
    else:
        for _, genes in ordered.iloc[:, :inside].groupby(is_opposed):
            ax.plot(genes.mean().to_numpy(), color=style.INK, lw=1.4)
    ax.autoscale_view()
    ax.set(xlim=(-0.5, n_samples - 0.5), ylabel="value − gene's mean" if center else "value")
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
    if genes is None:  # Equal bitmaps side by side, as the paper's algorithms group them.
        order = np.lexsort(ones.T[::-1])[::-1]
        rows, ones = rows[order], ones[order]
    figure, ax = style.canvas(ax, 4.8, 4.8)
    shades = LinearSegmentedColormap.from_list("ones", ["#F1F3F5", style.INK])
    ax.imshow(ones, cmap=shades, vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    ax.spines[:].set_visible(False)
    style.name_ticks(ax, "x", columns, "samples")
    style.name_ticks(ax, "y", rows, "genes")
    return figure


def enrichment(results: pd.DataFrame, *, top: int = 15, ax: Axes | None = None) -> Figure:
    """The most enriched gene sets, from gene_set, overlap, p, fdr. Grey ones miss 5% FDR."""
    best = results.sort_values("p", kind="stable").head(top).iloc[::-1]
    style.require_rows(best, "gene sets")
    figure, ax = style.canvas(ax, 7.6, 0.9 + 0.22 * len(best))
    fdr = best["fdr"].to_numpy(float)
    bars = ax.barh(
        range(len(best)),
        -np.log10(np.maximum(fdr, _SMALLEST_P)),
        color=np.where(fdr <= _SIGNIFICANT_FDR, style.BLUE, style.GREY),
        height=0.7,
    )
    overlaps = [counted(count, "gene") for count in best["overlap"]]
    ax.bar_label(
        bars,
        overlaps,
        padding=3,
        fontsize=style.SMALL - 1,
        color=style.MUTED,
        bbox={"facecolor": "white", "linewidth": 0, "pad": 0},
    )
    ax.axvline(-np.log10(_SIGNIFICANT_FDR), color=style.MUTED, lw=0.7, ls="--", zorder=0)
    descriptions = best.get("description", pd.Series(None, best.index, object))
    names = map(_set_label, best["gene_set"], descriptions)
    ax.set_yticks(range(len(best)), [style.literal(name, 64) for name in names])
    ax.set_xlabel("−log₁₀ FDR")
    ax.margins(x=0.15, y=0.01)
    return figure


def _ordered(values: pd.DataFrame, samples: Sequence[str] | None, center: bool) -> _Ordered:
    """Samples by the profile that the genes share, and genes by direction and level."""
    style.require_rows(values, "cells")
    values = values.astype(float)
    if center:
        values = values.sub(values.mean(axis=1), axis=0)
    inside = values if samples is None else values[list(dict.fromkeys(samples))]
    deviations = inside.sub(inside.mean(axis=1), axis=0).fillna(0).to_numpy()
    profile = np.linalg.svd(deviations, full_matrices=False)[2][0]
    if np.median(deviations @ profile) < 0:
        profile = -profile
    slopes = deviations @ profile
    is_opposed = (slopes < 0) & ((slopes**2).sum() > (deviations**2).sum() / 2)
    rows = np.lexsort((-inside.mean(axis=1).to_numpy(), is_opposed))
    columns = inside.columns[np.argsort(profile, kind="stable")]
    others = values.columns.difference(columns, sort=False)
    return _Ordered(values.iloc[rows][columns.append(others)], len(columns), is_opposed[rows])


def _set_label(name: str, description: object) -> str:
    """MSigDB's files have an address in place of a description."""
    is_telling = isinstance(description, str) and description != name and "://" not in description
    return f"{description} ({name})" if is_telling and description else name


def _name_samples(ax: Axes, ordered: pd.DataFrame, inside: int) -> None:
    style.name_ticks(ax, "x", ordered.columns, "samples")
    if others := ordered.shape[1] - inside:
        ax.set_xlabel(f"its {inside:,} samples, then {others:,} others")
