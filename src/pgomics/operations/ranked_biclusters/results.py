"""Lists of biclusters that are stored by name: writing, opening and dropping them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pgomics.errors import NotFound
from pgomics.kernels.arrays import Integers
from pgomics.operations.arguments import operation
from pgomics.operations.database import Database
from pgomics.operations.matrix import Matrix, open_matrix
from pgomics.operations.owned_names import drop_own, insert_own
from pgomics.sqlgen.wrappers import NAME_SEPARATOR

_ROWS_PER_STATEMENT, _STORED_BYTES_PER_STATEMENT = 1000, 2**20
_NAMES_PER_BATCH = 2**16


class BiclusterRow(NamedTuple):
    rank: int
    pattern: str | None
    residue: float | None
    p: float | None
    score: float | None
    genes: Sequence[str]
    samples: Sequence[str]
    anticorrelated: Sequence[str]


class StoredBicluster(NamedTuple):
    """Positions in the dataset as it is now; names that it no longer has are left out."""

    rank: int
    genes: Integers
    samples: Integers


@dataclass
class Result:
    id: int
    matrix: Matrix

    def __iter__(self) -> Iterator[StoredBicluster]:
        db = self.matrix.db
        genes, samples = (
            {name: position for position, name in enumerate(names)}
            for names in (self.matrix.genes, self.matrix.samples)
        )
        after = -(2**31) - 1
        while rows := db.query(
            """SELECT rank, array_to_string(genes, $3) AS genes,
                      array_to_string(samples, $3) AS samples
               FROM (SELECT *, sum(n_bytes) OVER (ORDER BY rank) - n_bytes AS bytes_before
                     FROM (SELECT rank, genes, samples,
                                  pg_column_size(genes) + pg_column_size(samples) AS n_bytes
                           FROM omics_store.bicluster WHERE result = $1 AND rank > $2
                           ORDER BY rank LIMIT $4) AS next) AS measured
               WHERE bytes_before < $5 ORDER BY rank""",
            self.id,
            after,
            NAME_SEPARATOR,
            _ROWS_PER_STATEMENT,
            _STORED_BYTES_PER_STATEMENT,
        ):
            for row in rows:
                db.workers.check()
                yield StoredBicluster(
                    row["rank"],
                    _positions(row["genes"], genes),
                    _positions(row["samples"], samples),
                )
            after = rows[-1]["rank"]


def open_result(db: Database, name: str, owner: str | None) -> Result:
    """With the current version of its dataset, and a notice if that has changed."""
    (found,) = db.query("SELECT omics_internal.find('bicluster_result', $1, $2) AS id", name, owner)
    (row,) = db.query(
        """SELECT r.dataset_name, r.version, d.name, d.owner::text
           FROM omics_store.bicluster_result AS r
           LEFT JOIN omics_store.dataset AS d ON d.id = r.dataset WHERE r.id = $1""",
        found["id"],
    )
    if row["name"] is None:
        raise NotFound(
            f'dataset "{row["dataset_name"]}" of bicluster result "{name}" does not exist',
            hint="omics.biclusters still reads the result, and omics.store_biclusters can store"
            " those rows for another dataset.",
        )
    matrix = open_matrix(db, row["name"], row["owner"])
    if matrix.version != row["version"]:
        db.notice(
            f'dataset "{matrix.name}" has changed since bicluster result "{name}" was stored',
            hint="Genes and samples that it no longer has are left out.",
        )
    return Result(found["id"], matrix)


def claim_result(matrix: Matrix, name: str, options: Mapping[str, object], *, replace: bool) -> int:
    """The id of the caller's new and empty result `name`."""
    columns = {
        "dataset": matrix.dataset_id,
        "dataset_name": matrix.name,
        "version": matrix.version,
        "options": dict(options),
    }
    return insert_own(matrix.db, "bicluster_result", name, columns, replace=replace)


def in_batches(rows: Sequence[BiclusterRow]) -> Iterator[Sequence[BiclusterRow]]:
    """So that the text of a batch stays small, however large the biclusters are."""
    start = n_names = 0
    for end, row in enumerate(rows, 1):
        n_names += len(row.genes) + len(row.samples)
        if n_names > _NAMES_PER_BATCH or end == len(rows):
            yield rows[start:end]
            start, n_names = end, 0


def write_rows(db: Database, result_id: int, rows: Sequence[BiclusterRow]) -> None:
    for batch in in_batches(rows):
        rank, pattern, residue, p, score, *lists = zip(*batch, strict=True)
        db.execute(
            """INSERT INTO omics_store.bicluster
               SELECT $1, rank, pattern, nullif(residue, 'NaN'), nullif(p, 'NaN'),
                      nullif(score, 'NaN'), string_to_array(genes, $2),
                      string_to_array(samples, $2), string_to_array(anticorrelated, $2)
               FROM unnest($3, $4, $5, $6, $7, $8, $9, $10)
                   AS given (rank, pattern, residue, p, score, genes, samples, anticorrelated)""",
            result_id,
            NAME_SEPARATOR,
            np.array(rank, np.int32),
            list(pattern),
            *(np.array(numbers, np.float64) for numbers in (residue, p, score)),
            *(list(map(NAME_SEPARATOR.join, names)) for names in lists),
        )


@operation
def drop_biclusters(db: Database, *, result: str, if_exists: bool) -> None:
    drop_own(db, "bicluster_result", result, if_exists=if_exists)


def _positions(joined: str, by_name: Mapping[str, int]) -> Integers:
    names = dict.fromkeys(joined.split(NAME_SEPARATOR))
    return np.array([by_name[name] for name in names if name in by_name], np.int64)
