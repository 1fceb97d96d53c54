"""The coordinator's side of a distributed version: gene g lies on shard g mod the shards."""

import zlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from pgomics.errors import InvalidData, NotSupported
from pgomics.kernels.arrays import Floats, Integers
from pgomics.kernels.portable import from_bytes, to_bytes
from pgomics.kernels.rows import Shards, checksum
from pgomics.operations.blocks import Base, StoredGenes
from pgomics.operations.database import Database, Row


def shards_of(stored: StoredGenes, n_genes: int, n_shards: int, genes: Integers | None) -> Shards:
    """Runs tasks on all genes, or on those at the positions `genes`."""
    chosen = np.arange(n_genes) if genes is None else genes
    parts = [np.flatnonzero(chosen % n_shards == shard) for shard in range(n_shards)]
    held = _ranges(n_genes, n_shards) if genes is None else [genes[part] for part in parts]
    db, version = stored.db, int(stored.key)
    return Shards(parts, partial(_ask, db, db.query, version, stored.n_samples, stored.base, held))


class PartWriter:
    """Deals a version's genes out to the shards of its base, or else to all that there are."""

    def __init__(self, db: Database, version: int, n_samples: int) -> None:
        sweep(db)
        self._db, self._version, self._n_samples = db, version, n_samples
        (placed,) = db.execute("SELECT omics_internal.place($1) AS n_shards", version)
        self._checksums = [0] * placed["n_shards"]
        self._n_genes = 0

    def add(self, values: Floats) -> None:
        send = "SELECT omics_internal.send($1, $2::integer, $3::integer, $4)"
        first, n_shards = self._n_genes, len(self._checksums)
        self._db.execute(send, self._version, first + 1, 8 * self._n_samples, values.tobytes())
        for shard, so_far in enumerate(self._checksums):
            own = values[(shard - first) % n_shards :: n_shards]
            self._checksums[shard] = zlib.crc32(own.tobytes(), so_far)
        self._n_genes += len(values)

    def verify(self) -> None:
        """Has each shard read back what it stored."""
        db, held = self._db, _ranges(self._n_genes, len(self._checksums))
        ask = partial(_ask, db, db.execute, self._version, self._n_samples, None, held)
        found = ask(checksum, self._n_samples, [([], [])] * len(held))
        names = shard_names(db.execute, self._version)
        for name, stored, sent in zip(names, found, self._checksums, strict=True):
            if stored != sent:
                raise InvalidData(f'shard "{name}" did not store the values that it was sent')


def shard_names(run: Callable[..., list[Row]], version: int) -> list[str]:
    (row,) = run("SELECT omics_internal.shard_names($1) AS names", version)
    return list(row["names"])


def sweep(db: Database, dropped: Sequence[int] = ()) -> list[Row]:
    require_shard_support(db)
    return db.execute("SELECT * FROM omics_internal.sweep($1)", np.array(dropped, np.int64))


def require_shard_support(db: Database) -> None:
    if not db.raw_arrays:
        raise NotSupported(
            "this server cannot have shards",
            detail="They need a pgomics that a superuser installed with PL/Python.",
        )


def _ranges(n_genes: int, n_shards: int) -> list[tuple[int, int, int]]:
    return [(shard, n_genes, n_shards) for shard in range(n_shards)]


def _ask(
    db: Database,
    run: Callable[..., list[Row]],
    version: int,
    n_samples: int,
    base: Base | None,
    held: Sequence[object],
    task: Callable[..., Any],
    width: int,
    work: Sequence[tuple[object, object]],
) -> list[Any]:
    """`serving.answer` reads these requests."""
    requests = [
        to_bytes([db.limits, genes, n_samples, base and base[1:], width, task, steps, arguments])
        for genes, (steps, arguments) in zip(held, work, strict=True)
    ]
    listed = ", ".join(f"${number}" for number in range(2, len(requests) + 2))
    rows = run(f"SELECT * FROM omics_internal.ask($1, ARRAY[{listed}])", version, *requests)
    return [from_bytes(row["answer"]) for row in sorted(rows, key=lambda row: row["number"])]
