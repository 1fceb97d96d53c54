"""The clustered correlation heat map, and a gene's neighbourhood."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from numpy.typing import NDArray

from pgomics.errors import LimitExceeded
from pgomics.report.plots import style

MOST_HEATMAP_NAMES = 5000
_STRONG_R = 0.7


def correlation_heatmap(
    pairs: pd.DataFrame,
    *,
    color: "pd.Series[Any] | None" = None,
    noun: str = "genes",
    ax: Axes | None = None,
) -> Figure:
    """Pairs a, b, r as a matrix, ordered by average linkage on 1 − r. Absent pairs are grey.

    `color` is an annotation indexed by name, drawn as a strip under the dendrogram.
    """
    from scipy.cluster import hierarchy

    style.require_rows(pairs, "pairs")
    names, r = _square(pairs)
    lowest, highest = np.nanmin(r, initial=1), np.nanmax(np.abs(r), initial=1)
    similarity = np.nan_to_num(r[np.triu_indices(len(r), 1)], nan=min(lowest, 0))
    tree = hierarchy.linkage(highest - similarity, "average", optimal_ordering=len(r) <= 300)
    order = hierarchy.leaves_list(tree)

    figure, ax = style.canvas(ax, 6.2, 5.2)
    # Samples all correlate highly; on a scale from −1 they would be one colour.
    if lowest > 0:
        scale, shades = Normalize(lowest, np.nanmax(r)), style.SEQUENTIAL
    else:
        scale, shades = Normalize(-highest, highest), style.DIVERGING
    np.fill_diagonal(r, highest)
    colors = ax.imshow(r[np.ix_(order, order)], shades, scale, aspect="auto")
    ax.spines[:].set_visible(False)
    style.name_ticks(ax, "x", names[order], noun)
    style.name_ticks(ax, "y", names[order], noun)
    style.color_bar(ax, colors, "r")
    tree_bottom = 1.01
    if color is not None:
        strip = ax.inset_axes((0, 1.008, 1, 0.025))
        strip_colors = style.annotation_colors(ax, color, names[order], bar_left=1.25)
        strip.imshow(strip_colors[np.newaxis], aspect="auto", interpolation="nearest")
        strip.set_axis_off()
        tree_bottom = 1.04
    _draw_dendrogram(ax.inset_axes((0, tree_bottom, 1, 0.13)), tree, order)
    return figure


def neighborhood(
    gene: str, neighbors: pd.DataFrame, pairs: pd.DataFrame | None = None, *, ax: Axes | None = None
) -> Figure:
    """A gene amid its neighbours (gene, r), clockwise by |r|; red is positive and blue negative.

    `pairs` (a, b, r) among the neighbours adds a grey line wherever |r| is 0.7 or more.
    """
    neighbors = neighbors.dropna(subset="r").sort_values("r", key=abs, ascending=False)
    style.require_rows(neighbors, "neighbours")
    figure, ax = style.canvas(ax, 5.8, 4.0 if len(neighbors) <= 16 else 5.8)
    r = neighbors["r"].to_numpy(float)
    angles = np.linspace(0, 2 * np.pi, len(r), endpoint=False) + np.pi / len(r)
    places = np.column_stack([np.sin(angles), np.cos(angles)])
    if pairs is not None:
        place_of = dict(zip(neighbors["gene"], places, strict=True))
        strong = pairs[pairs["r"].abs() >= _STRONG_R]
        ends = zip(strong["a"], strong["b"], strict=True)
        lines = [(place_of[a], place_of[b]) for a, b in ends if a in place_of and b in place_of]
        ax.add_collection(LineCollection(lines, colors=style.GREY, linewidths=0.5, zorder=0))
    colors = np.where(r > 0, style.RED, style.BLUE).tolist()
    widths = 0.4 + 2.2 * (r / np.abs(r).max()) ** 2
    spokes = [np.array([(0, 0), place]) for place in places]
    ax.add_collection(LineCollection(spokes, colors=colors, linewidths=widths, alpha=0.7, zorder=1))
    ax.scatter(places[:, 0], places[:, 1], c=colors, s=min(90, 2500 / len(r)), edgecolors="white")
    is_radial = len(r) > 16
    separator = "  " if is_radial else "\n"
    for name, value, angle, (x, y) in zip(neighbors["gene"], r, angles, places, strict=True):
        ax.text(
            1.1 * x,
            (1.1 if is_radial else 1.2) * y,
            f"{style.literal(name, 24)}{separator}{value:.2f}",
            ha="left" if x >= 0 else "right",
            va="center",
            fontsize=style.SMALL if len(r) <= 30 else style.SMALL - 2,
            rotation=90 - np.degrees(angle) % 180 if is_radial else 0,
            rotation_mode="anchor",
        )
    box = {"boxstyle": "round,pad=0.45", "facecolor": style.INK, "edgecolor": "white"}
    ax.text(0, 0, style.literal(gene), ha="center", va="center", color="white", size=9, bbox=box)
    height = 2 if is_radial else 1.35  # Room for the names.
    ax.set(xlim=(-2, 2), ylim=(-height, height), aspect="equal")
    ax.set_axis_off()
    return figure


def _square(pairs: pd.DataFrame) -> tuple["pd.Index[Any]", NDArray[np.float64]]:
    codes, names = pd.concat([pairs["a"], pairs["b"]]).factorize()
    if len(names) > MOST_HEATMAP_NAMES:
        raise LimitExceeded(
            f"a heat map of {len(names):,} names is past the limit of {MOST_HEATMAP_NAMES:,}",
            hint="Correlate a list of genes, such as the most variable ones.",
        )
    a, b = np.split(codes, 2)
    r = np.full((len(names), len(names)), np.nan)
    r[a, b] = r[b, a] = pairs["r"].to_numpy(float, na_value=np.nan)
    return names, r


def _draw_dendrogram(ax: Axes, tree: NDArray[np.float64], order: NDArray[np.intp]) -> None:
    """SciPy's own recurses, and a chain of a thousand merges is past Python's limit."""
    nodes = [(float(place), 0.0) for place in np.argsort(order)]
    brackets = []
    for first, second, height, _ in tree:
        left, right = nodes[int(first)], nodes[int(second)]
        brackets.append([left, (left[0], height), (right[0], height), right])
        nodes.append(((left[0] + right[0]) / 2, height))
    ax.add_collection(LineCollection(brackets, colors=style.MUTED, linewidths=0.6))
    ax.set(xlim=(-0.5, len(order) - 0.5), ylim=(0, 1.03 * tree[-1, 2] or 1))
    ax.set_axis_off()
