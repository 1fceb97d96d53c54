"""Who may read a dataset besides its owner."""

from pgomics.operations.arguments import operation
from pgomics.operations.database import Database
from pgomics.operations.owned_names import grant_own, revoke_own


@operation
def grant_dataset(db: Database, *, name: str, role: str) -> None:
    grant_own(db, "dataset", name, role)


@operation
def revoke_dataset(db: Database, *, name: str, role: str) -> None:
    revoke_own(db, "dataset", name, role)
