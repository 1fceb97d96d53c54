"""Results as tables on a terminal."""

from collections.abc import Iterable

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from pgomics.report.cells import cell_text

MOST_ROWS, MOST_COLUMNS = 100, 16


def first_rows(frames: Iterable[pd.DataFrame]) -> tuple[pd.DataFrame, int]:
    """As many rows as a table shows, and the number of all."""
    kept, n_rows = [], 0
    for frame in frames:
        if n_rows < MOST_ROWS:
            kept.append(frame.head(MOST_ROWS - n_rows))
        n_rows += len(frame)
    return pd.concat(kept), n_rows


def table_text(frame: pd.DataFrame, n_rows: int, *, styled: bool) -> str:
    """The table, and a line that says so if rows or columns are left out."""
    shown = frame.iloc[:, :MOST_COLUMNS]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name, kind in shown.dtypes.items():
        is_number = pd.api.types.is_any_real_numeric_dtype(kind)
        table.add_column(Text(cell_text(name)), justify="right" if is_number else "left")
    for row in shown.itertuples(index=False):
        table.add_row(*(Text(cell_text(value)) for value in row))
    # As wide as it needs: a wrapped line can be read, and a squeezed number cannot.
    console = Console(width=10_000, force_terminal=styled, highlight=False)
    with console.capture() as captured:
        console.print(table)
    lines = [line.rstrip() for line in captured.get().splitlines()]
    parts = [
        f"{some:,} of {whole:,} {noun}"
        for some, whole, noun in zip(
            shown.shape, (n_rows, frame.shape[1]), ("rows", "columns"), strict=True
        )
        if some < whole
    ]
    if parts:
        lines.append(f"(the first {' and '.join(parts)}; --output FILE writes all)")
    elif n_rows == 0:
        lines.append("(no rows)")
    return "\n".join([*lines, ""])
