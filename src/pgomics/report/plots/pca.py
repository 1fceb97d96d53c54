"""Scree, scores, loadings and biplot."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from pgomics.errors import InvalidArgument
from pgomics.report.plots import style

_MOST_NAMED_SAMPLES = 16


def scree(variance: pd.DataFrame, *, ax: Axes | None = None) -> Figure:
    """Each component's share of the variance, from component, variance_ratio, cumulative_ratio."""
    style.require_rows(variance, "components")
    figure, ax = style.canvas(ax, 4.6, 3.8)
    component = variance["component"]
    ax.bar(component, variance["variance_ratio"], color=style.BLUE, width=0.7, label="each")
    ax.plot(
        component, variance["cumulative_ratio"], ".-", color=style.INK, lw=1, label="cumulative"
    )
    ax.xaxis.set_major_locator(MaxNLocator(12, integer=True, min_n_ticks=1))
    ax.yaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:.3g}%"))
    ax.set(xlabel="component", ylabel="variance explained", xlim=(0.4, component.max() + 0.6))
    ax.legend(frameon=False, fontsize=style.SMALL, loc="center right")
    return figure


def scores(
    scores: pd.DataFrame,
    variance: pd.DataFrame | None = None,
    *,
    color: "pd.Series[Any] | None" = None,
    components: Sequence[int] = (1, 2),
    ax: Axes | None = None,
) -> Figure:
    """The samples on two components, from sample, component, score.

    `color` is an annotation indexed by sample; `variance` puts the shares into the axis labels.
    """
    points = _plane(scores, "sample", "score", components)
    figure, ax = style.canvas(ax, 5.8, 3.8)
    _draw_samples(ax, points, variance, color)
    if len(points) <= _MOST_NAMED_SAMPLES:
        _name_points(ax, points, style.MUTED)
    return figure


def loadings(
    loadings: pd.DataFrame, *, component: int = 1, top: int = 20, ax: Axes | None = None
) -> Figure:
    """The genes that weigh most in a component, from gene, component, loading."""
    weights = _component(loadings, "gene", "loading", component).reset_index()
    strongest = weights.loc[weights["loading"].abs().nlargest(top).index].sort_values("loading")
    style.require_rows(strongest, "genes")
    figure, ax = style.canvas(ax, 4.6, max(2.0, 0.8 + 0.15 * min(len(strongest), 60)))
    colors = np.where(strongest["loading"] > 0, style.RED, style.BLUE)
    ax.barh(range(len(strongest)), strongest["loading"], color=colors, height=0.7)
    ax.axvline(0, color=style.MUTED, lw=0.8)
    ax.spines["left"].set_visible(False)
    ax.set_xlabel(f"loading on PC{component}")
    ax.xaxis.set_major_locator(MaxNLocator(5))
    ax.margins(y=0.01)
    style.name_ticks(ax, "y", strongest["gene"], "genes", most=60)
    return figure


def biplot(
    scores: pd.DataFrame,
    loadings: pd.DataFrame,
    variance: pd.DataFrame | None = None,
    *,
    color: "pd.Series[Any] | None" = None,
    components: Sequence[int] = (1, 2),
    top: int = 10,
    ax: Axes | None = None,
) -> Figure:
    """The scores, and for the `top` genes an arrow in proportion to loading × sdev."""
    points = _plane(scores, "sample", "score", components)
    genes = _plane(loadings, "gene", "loading", components)
    # Taking turns between the two components keeps one module from supplying every arrow.
    turn = genes.abs().rank(ascending=False, method="first").min(axis=1)
    arrows = genes.iloc[np.argsort(turn.to_numpy(), kind="stable")[:top]]
    style.require_rows(arrows, "genes")
    arrows = arrows * points.std()
    arrows = arrows * 0.65 * (points.abs().max() / arrows.abs().max()).min()
    figure, ax = style.canvas(ax, 5.8, 3.8)
    _draw_samples(ax, points, variance, color, alpha=0.55)
    line = {"arrowstyle": "-|>", "color": style.INK, "lw": 0.7, "shrinkA": 0, "mutation_scale": 7}
    for x, y in arrows.to_numpy():
        ax.annotate("", (x, y), (0, 0), arrowprops=line)
    ax.update_datalim(arrows.to_numpy() * (2, 1.2))  # Room for the names.
    _name_points(ax, arrows, style.INK)
    return figure


def _component(frame: pd.DataFrame, key: str, value: str, component: int) -> "pd.Series[Any]":
    rows = frame[frame["component"] == component]
    if rows.empty:
        count = frame["component"].nunique()
        raise InvalidArgument(f"there is no component {component} among the model's {count}")
    return rows.set_index(key)[value]


def _plane(frame: pd.DataFrame, key: str, value: str, components: Sequence[int]) -> pd.DataFrame:
    if len(components) != 2 or components[0] == components[1]:
        raise InvalidArgument(f"components must be two different numbers, not {components}")
    return pd.DataFrame({number: _component(frame, key, value, number) for number in components})


def _draw_samples(
    ax: Axes,
    points: pd.DataFrame,
    variance: pd.DataFrame | None,
    color: "pd.Series[Any] | None",
    alpha: float = 0.9,
) -> None:
    ax.axhline(0, color=style.GREY, lw=0.6, zorder=0)
    ax.axvline(0, color=style.GREY, lw=0.6, zorder=0)
    ax.scatter(
        points.iloc[:, 0],
        points.iloc[:, 1],
        c=style.BLUE if color is None else style.annotation_colors(ax, color, points.index),
        s=float(np.clip(4000 / len(points), 4, 42)),
        alpha=alpha,
        edgecolors="white",
        linewidths=0.4 if len(points) < 500 else 0,
        rasterized=len(points) > 2000,
    )
    shares = {} if variance is None else variance.set_index("component")["variance_ratio"].to_dict()
    x, y = (f"PC{n} ({shares[n]:.1%})" if n in shares else f"PC{n}" for n in points.columns)
    ax.set(xlabel=x, ylabel=y)
    ax.margins(0.08)


def _name_points(ax: Axes, points: pd.DataFrame, color: str) -> None:
    """Write each name beside its point, on the outside if it fits, and clear of other names."""
    ax.autoscale_view()
    places = ax.transLimits.transform(points.to_numpy())
    middle = ax.transLimits.transform((0, 0))[0]
    line_height, letter_width = 0.042, 0.017
    taken = [(x - 0.01, x + 0.01, y) for x, y in places]
    for index in np.argsort(-places[:, 1]):
        (x, y), name = places[index], style.literal(points.index[index], 24)
        width = letter_width * len(name)
        leftwards = x + width > 0.98 or width + 0.02 < x < middle
        left = x - 0.02 - width if leftwards else x + 0.02
        crossed = [level for start, end, level in taken if left < end and start < left + width]
        choices = [y + step * line_height / 2 for step in sorted(range(-20, 21), key=abs)]
        free = (c for c in choices if all(abs(c - level) >= line_height for level in crossed))
        y = next((choice for choice in free if 0.02 < choice < 1), y)
        taken.append((left, left + width, y))
        ax.annotate(
            name,
            tuple(points.iloc[index]),
            (left + width if leftwards else left, y),
            textcoords="axes fraction",
            ha="right" if leftwards else "left",
            va="center",
            fontsize=style.SMALL - 1,
            color=color,
            bbox={"facecolor": "white", "alpha": 0.6, "linewidth": 0, "pad": 0.5},
            arrowprops={
                "arrowstyle": "-",
                "color": style.GREY,
                "lw": 0.5,
                "relpos": (leftwards, 0.5),
                "shrinkA": 0,
            },
        )
