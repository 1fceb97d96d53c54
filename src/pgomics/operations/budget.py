"""Divides `omics.memory_limit` for work whose large arrays can lie in scratch files."""

from pgomics.kernels.workers import Workers
from pgomics.operations.database import Database


def fit_threads(
    db: Database, shared: int, per_thread: int, purpose: str, hint: str
) -> tuple[Workers, int]:
    """As many threads as the limit has room for, and the bytes that they leave of it."""
    db.require_memory(shared + per_thread, purpose, hint)
    threads = min(db.workers.threads, (db.memory_limit - shared) // per_thread)
    return Workers(threads, db.workers.check), db.memory_limit - shared - threads * per_thread
