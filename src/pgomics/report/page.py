"""The pieces of a self-contained HTML page. Every `str` that goes in is escaped."""

import base64
import io
import warnings
from collections.abc import Mapping, Sequence
from html import escape
from importlib import resources
from typing import NewType

import matplotlib
import pandas as pd
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

from pgomics.report.cells import cell_text

Html = NewType("Html", str)

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def document(title: str, subtitle: str, sections: Mapping[str, Sequence[Html]]) -> str:
    css = resources.files("pgomics.report").joinpath("page.css").read_text(encoding="utf-8")
    links, bodies = [], []
    for number, (heading, pieces) in enumerate(sections.items()):
        links.append(f'<a href="#s{number}">{escape(heading)}</a>')
        bodies += [f'<section id="s{number}"><h2>{escape(heading)}</h2>', *pieces, "</section>"]
    return "\n".join(
        [
            '<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{escape(title)}</title><style>{css}</style></head><body>",
            f"<header><h1>{escape(title)}</h1>{paragraph(subtitle)}",
            f"<nav>{''.join(links)}</nav></header>",
            *bodies,
            "</body></html>\n",
        ]
    )


def heading(text: str) -> Html:
    return Html(f"<h3>{escape(text)}</h3>")


def paragraph(text: str) -> Html:
    return Html(f"<p>{escape(text)}</p>")


def note(text: str) -> Html:
    return Html(f'<p class="note">{escape(text)}</p>')


def facts(values: Mapping[str, str]) -> Html:
    items = (f"<div><dt>{escape(k)}</dt><dd>{escape(v)}</dd></div>" for k, v in values.items())
    return Html(f"<dl>{''.join(items)}</dl>")


def row(*pieces: Html) -> Html:
    return Html(f'<div class="row">{"".join(pieces)}</div>')


def code(text: str) -> Html:
    return Html(f"<pre>{escape(text)}</pre>")


def listing(summary: str, text: str) -> Html:
    return Html(f"<details open><summary>{escape(summary)}</summary>{code(text)}</details>")


def folded(summary: str, *pieces: Html) -> Html:
    return Html(f"<details><summary>{escape(summary)}</summary>{''.join(pieces)}</details>")


def table(frame: pd.DataFrame, caption: str) -> Html:
    kinds = [' class="number"' * pd.api.types.is_any_real_numeric_dtype(t) for t in frame.dtypes]

    def line(tag: str, values: Sequence[object]) -> str:
        cells = zip(kinds, map(cell_text, values), strict=True)
        return f"<tr>{''.join(f'<{tag}{kind}>{escape(text)}</{tag}>' for kind, text in cells)}</tr>"

    lines = [line("th", list(frame)), *(line("td", v) for v in frame.itertuples(index=False))]
    heading = f"<caption>{escape(caption)}</caption>"
    return Html(f"<div class=scroll><table>{heading}{''.join(lines)}</table></div>")


def picture(figure: Figure, caption: str) -> Html:
    """As an SVG image, which stays sharp, and in which a browser runs nothing."""
    svg = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # The browser draws the text.
        # Left to savefig, the layout would cost a whole drawing more.
        if engine := figure.get_layout_engine():
            FigureCanvasSVG(figure).figure.set_dpi(72)  # Text is measured as SVG will have it.
            engine.execute(figure)
            figure.set_layout_engine(None)
        figure.savefig(svg, format="svg", dpi=120, metadata={"Date": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
    image = f'<img src="{source}" alt="{escape(caption)}">'
    return Html(f"<figure>{image}<figcaption>{escape(caption)}</figcaption></figure>")
