"""A value as a reader sees it in a table, on the page and on a terminal."""

from numbers import Integral, Real

import numpy as np
import pandas as pd

from pgomics.text import printable

_MOST_LISTED = 4


def cell_text(value: object) -> str:
    """Four significant digits, the first few items of a list, and nothing for a missing value."""
    if isinstance(value, list | tuple | np.ndarray):
        shown = ", ".join(map(cell_text, value[:_MOST_LISTED]))
        return shown if len(value) <= _MOST_LISTED else f"{shown}, …"
    if pd.isna([value])[0]:
        return ""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{value:,}"
    if isinstance(value, Real):
        return f"{value:,.0f}" if 1e3 <= abs(float(value)) < 1e9 else f"{value:.4g}"
    if isinstance(value, pd.Timestamp):
        return f"{value:%Y-%m-%d %H:%M %Z}".rstrip()
    return printable(str(value))
