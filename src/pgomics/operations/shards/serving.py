"""A shard's side: runs the task that its coordinator has asked for, on the genes that it holds."""

from functools import partial

from pgomics.errors import InvalidArgument, NotFound, PgomicsError, ServerError
from pgomics.kernels.arrays import Block, Floats
from pgomics.kernels.portable import from_bytes, to_bytes
from pgomics.kernels.rows import Rows
from pgomics.operations.blocks import PART, Base, StoredGenes
from pgomics.operations.database import Database, Row


def answer(db: Database, request: bytes) -> bytes:
    asked = db.execute(
        """DELETE FROM omics_store.part_request AS r
           RETURNING part::text, shard,
                     (SELECT p.base::text FROM omics_store.part AS p WHERE p.id = r.part),
                     digest = (SELECT digest FROM omics_internal.installation) AS same_release"""
    )
    if len(asked) != 1 or not request:
        raise NotFound("no coordinator has made a request")
    try:
        return _run(db, asked[0], request)
    except PgomicsError as error:
        error.message = f'on shard "{asked[0]["shard"]}": {error.message}'
        raise


def _run(db: Database, asked: Row, request: bytes) -> bytes:
    if not asked["same_release"]:
        raise ServerError(
            "pgomics is of another release than on the coordinator",
            hint="Run pgomics install --url URL on both.",
        )
    (threads, memory), genes, n_samples, base, width, task, steps, arguments = from_bytes(request)
    genes = range(*genes) if isinstance(genes, list) else genes
    base = base and Base(asked["base"], *base)
    stored = StoredGenes(db, PART, asked["part"], n_samples, "its part of the dataset", base)
    db.query(
        """SELECT set_config(name, value, true)
           FROM (VALUES ('omics.threads', $1), ('omics.memory_limit', $2)) AS given (name, value)
           WHERE value <> ''""",
        threads,
        memory,
    )
    steps = (*steps, partial(_of_width, width))
    rows = Rows((len(genes), width), partial(stored.blocks, genes), db.workers, steps)
    return to_bytes(task(rows, *arguments))


def _of_width(width: int, block: Block) -> Floats:
    """Any reader of a dataset can write a request, and compiled code trusts the shape."""
    if block.values.shape[1:] != (width,):
        raise InvalidArgument("the request does not fit the dataset")
    return block.values
