"""What a report shows. Genes appear under their labels: the symbol, where there is one."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd


@dataclass
class Part:
    """One section's tables by name, with the SQL that gave them and what was said meanwhile.

    A table is absent if it could not be computed; `notes` then says why.
    """

    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    statements: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass
class Bicluster:
    """`values` has some or all of its genes, in every sample. `genes` names them all."""

    rank: int
    genes: list[str]
    values: pd.DataFrame
    samples: list[str]
    enrichment: Part = field(default_factory=Part)


@dataclass
class Findings:
    info: dict[str, Any]
    data: Part = field(default_factory=Part)
    samples: Part = field(default_factory=Part)
    pca: Part = field(default_factory=Part)
    pairs: Part = field(default_factory=Part)
    biclusters: Part = field(default_factory=Part)
    drawn_biclusters: list[Bicluster] = field(default_factory=list)
    color: "pd.Series[Any] | None" = None
    correlated_genes: str = "all genes"
