"""Where generated SQL finds a dataset's rows."""


def stored_rows(version: int, *, distributed: bool, has_base: bool) -> str:
    """A query with the columns of `omics_store.expression`, and all of each gene's cells."""
    if distributed:
        return f"SELECT * FROM omics_internal.distributed_rows({version:d})"
    if has_base:
        # OFFSET 0 has a row put together once, however often its cells are named.
        return f"SELECT * FROM omics_internal.local_rows({version:d}) OFFSET 0"
    # A statement with a new snapshot may find that the cells have moved to the shards.
    here = "expression IS NOT NULL"
    return f"SELECT * FROM omics_store.expression WHERE version = {version:d} AND {here}"
