"""The rows of the SQL functions that read the most, fetched as whole arrays and not one by one."""

import json
from collections.abc import Callable

import numpy as np
import pandas as pd

from pgomics.client.frames import vertical
from pgomics.operations.database import Database
from pgomics.operations.matrix import open_matrix
from pgomics.operations.pca.models import open_model


def _matrix(db: Database, dataset: str, owner: str | None) -> pd.DataFrame:
    matrix = open_matrix(db, dataset, owner)
    rows = np.fromiter(matrix.read(), object, matrix.n_genes)
    return pd.DataFrame({"gene": np.array(matrix.genes, object), "expression": rows}, copy=False)


def _cells(db: Database, dataset: str, owner: str | None) -> pd.DataFrame:
    matrix = open_matrix(db, dataset, owner)
    return vertical(pd.DataFrame(matrix.read(), matrix.genes, matrix.samples, copy=False))


def _genes(db: Database, dataset: str, owner: str | None) -> pd.DataFrame:
    matrix = open_matrix(db, dataset, owner)
    (row,) = db.query(
        "SELECT omics_internal.annotations_by_name($1, $2, 'genes')::text AS named", dataset, owner
    )
    named, statistics = json.loads(row["named"] or "{}"), matrix.statistics("genes")
    columns = {
        "position": np.arange(1, matrix.n_genes + 1),
        "gene": np.array(matrix.genes, object),
        **statistics._asdict(),
        "n": statistics.n.astype(np.int64),
        "annotations": np.array([named.get(gene) or {} for gene in matrix.genes], object),
    }
    return pd.DataFrame(columns, copy=False)


def _pca_loadings(db: Database, model: str, owner: str | None) -> pd.DataFrame:
    fitted = open_model(db, model, owner)
    columns = {
        "gene": np.tile(np.array(fitted.genes, object), fitted.n_components),
        "component": np.arange(1, fitted.n_components + 1).repeat(len(fitted.genes)),
        "loading": fitted.loadings().ravel(),
    }
    return pd.DataFrame(columns, copy=False)


#: Each takes the arguments of its function.
BULK_READERS: dict[str, Callable[..., pd.DataFrame]] = {
    "matrix": _matrix,
    "cells": _cells,
    "genes": _genes,
    "pca_loadings": _pca_loadings,
}
