"""Who may read a dataset besides its owner."""

from pgomics.errors import NotFound
from pgomics.operations.arguments import operation
from pgomics.operations.database import Database
from pgomics.operations.matrix import lock_own_dataset


@operation
def grant_dataset(db: Database, *, name: str, role: str) -> None:
    dataset_id = lock_own_dataset(db, name).dataset_id
    if not db.query("SELECT 1 FROM pg_roles WHERE rolname::text = $1", role):
        raise NotFound(
            f'role "{role}" does not exist', hint="To share with every user, name omics_user."
        )
    db.execute(
        """UPDATE omics_store.dataset SET readers = array_remove(readers, $2::name) || $2::name
           WHERE id = $1""",
        dataset_id,
        role,
    )


@operation
def revoke_dataset(db: Database, *, name: str, role: str) -> None:
    revoked = db.execute(
        """UPDATE omics_store.dataset SET readers = array_remove(readers, $2::name)
           WHERE id = $1 AND $2::name = ANY (readers) RETURNING id""",
        lock_own_dataset(db, name).dataset_id,
        role,
    )
    if not revoked:
        raise NotFound(
            f'dataset "{name}" is not shared with role "{role}"',
            hint="The column shared_with of omics.datasets lists the roles.",
        )
