"""What all plots share: the figure, colours, and labels that stay text."""

import io
import re
import textwrap
from collections.abc import Iterable
from itertools import takewhile
from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgba, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from pgomics.errors import InvalidArgument

# Okabe and Ito's colours, which colour-blind readers can tell apart, and then a few more.
CATEGORIES = (
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00"),
    *("#332288", "#999933", "#882255", "#44AA99", "#222222"),
)
ORANGE = CATEGORIES[1]
BLUE, RED, INK, MUTED, GREY = "#0072B2", "#C8412C", "#22272E", "#6A737D", "#C5CAD1"
DIVERGING = colormaps["RdBu_r"].with_extremes(bad=GREY)
SEQUENTIAL = colormaps["viridis"].with_extremes(bad=GREY)
SMALL = 8

_LONGEST_LABEL, _LEGEND_WIDTH = 32, 22


class NotebookFigure(Figure):
    """A notebook shows it although pyplot does not know it."""

    def _repr_png_(self) -> bytes:
        png = io.BytesIO()
        self.savefig(png, format="png")
        return png.getvalue()


def new_figure(width: float, height: float) -> Figure:
    return NotebookFigure(figsize=(width, height), dpi=110, layout="constrained")


def canvas(ax: Axes | None, width: float, height: float) -> tuple[Figure, Axes]:
    """The caller's axes or new ones, in the house style, and their figure."""
    if ax is None:
        ax = new_figure(width, height).add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(MUTED)
    ax.tick_params(labelsize=SMALL, color=MUTED, labelcolor=INK, length=2.5)
    for axis in (ax.xaxis, ax.yaxis):
        axis.label.set(fontsize=SMALL + 1, color=INK)
    return ax.figure.figure, ax


def literal(name: object, longest: int = _LONGEST_LABEL) -> str:
    """A name as a label: on one line, elided if long, and never read as mathtext."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(name))
    if len(text) > longest:
        text = f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"
    return text.replace("$", r"\$")


def require_rows(frame: pd.DataFrame, what: str) -> None:
    if frame.empty:
        raise InvalidArgument(f"there are no {what} to plot")


def name_ticks(
    ax: Axes, side: Literal["x", "y"], names: Iterable[object], noun: str, most: int = 40
) -> None:
    """Label positions 0, 1, ... with the names, or with their count where they would not fit."""
    listed = list(names)
    axis = ax.xaxis if side == "x" else ax.yaxis
    if len(listed) > most:
        axis.set_ticks([])
        axis.set_label_text(f"{len(listed):,} {noun}")
        return
    axis.set_ticks(range(len(listed)), [literal(name) for name in listed])
    axis.set_tick_params(
        labelsize=SMALL if len(listed) <= most / 2 else SMALL - 2.5,
        labelrotation=90 if side == "x" else 0,
        length=0,
    )


def color_bar(ax: Axes, colors: ScalarMappable, label: str, left: float = 1.03) -> None:
    bar = ax.figure.colorbar(colors, cax=ax.inset_axes((left, 0, 0.03, 0.36)))
    bar.ax.set_title(label, fontsize=SMALL, color=INK, loc="left")
    bar.ax.tick_params(labelsize=SMALL - 1, length=2, color=MUTED)
    bar.ax.spines[:].set_visible(False)


def annotation_colors(
    ax: Axes, annotation: "pd.Series[Any]", names: "pd.Index[Any]", bar_left: float = 1.03
) -> NDArray[np.float64]:
    """An RGBA row for each name, with the key drawn beside the axes.

    Numbers get a colour bar, unless they are a few whole ones, which are likely codes.
    """
    values = annotation.reindex(names)
    title = literal(annotation.name or "")
    if pd.api.types.is_any_real_numeric_dtype(values):
        numbers = values.to_numpy(float, na_value=np.nan)
        if values.nunique() > 6 or (values.dropna() % 1 != 0).any():
            scale = ScalarMappable(Normalize(np.nanmin(numbers), np.nanmax(numbers)), SEQUENTIAL)
            color_bar(ax, scale, title, bar_left)
            return np.asarray(scale.to_rgba(numbers))
        values = values.astype("Int64")
    labels = values.dropna().astype(str).reindex(names)
    commonest = sorted(labels.value_counts().index[: len(CATEGORIES)], key=_natural_order)
    palette = dict(zip(commonest, CATEGORIES, strict=False))
    key = list(zip(_legend_labels(commonest), CATEGORIES, strict=False))
    if not labels.isin(commonest).all():
        key.append(("other or none", GREY))
    legend(ax, key, title)
    return to_rgba_array([to_rgba(palette.get(label, GREY)) for label in labels])


def legend(ax: Axes, key: list[tuple[str, str]], title: str = "") -> None:
    ax.legend(
        [Line2D([], [], marker="o", linestyle="", color=color) for _, color in key],
        [label for label, _ in key],
        title=title,
        loc="upper left",
        bbox_to_anchor=(1.02, 1),
        alignment="left",
        frameon=False,
        fontsize=SMALL,
        title_fontsize=SMALL,
        borderaxespad=0,
        handletextpad=0.1,
    )


def _legend_labels(labels: list[str]) -> list[str]:
    """Long ones, such as GEO's descriptions, lose the words that all begin with, and wrap."""
    places = zip(*(label.split(" ")[:-1] for label in labels), strict=False)
    shared = " ".join(words[0] for words in takewhile(lambda w: len(set(w)) == 1, places))
    if shared and max(map(len, labels)) > _LEGEND_WIDTH:
        labels = [f"…{label.removeprefix(shared)}" for label in labels]
    return [textwrap.fill(literal(label, 2 * _LEGEND_WIDTH), _LEGEND_WIDTH) for label in labels]


def _natural_order(label: str) -> str:
    """Puts day 2 before day 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), label.casefold())
