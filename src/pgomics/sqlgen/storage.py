"""Where generated SQL finds a dataset's rows."""


def stored_rows(version: int, *, distributed: bool) -> str:
    """A query with the columns of `omics_store.expression`."""
    if distributed:
        return f"SELECT * FROM omics_internal.distributed_rows({version:d})"
    # A statement with a new snapshot may find that the cells have moved to the shards.
    here = "expression IS NOT NULL"
    return f"SELECT * FROM omics_store.expression WHERE version = {version:d} AND {here}"
