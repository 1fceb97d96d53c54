"""Rows of `omics_store` that are named per owner, such as collections and bicluster results.

`kind` is the table's name, as for `omics_internal.find`.
"""

from collections.abc import Mapping
from typing import NoReturn

from pgomics.errors import AlreadyExists, NotFound, NotSupported, PermissionDenied
from pgomics.operations.database import Database
from pgomics.operations.limits import check_names


def enrol(db: Database, role: str) -> None:
    """Tie a role's name to the role, before a row names it as owner or reader."""
    db.execute("SELECT omics_internal.enrol($1)", role)


def insert_own(
    db: Database, kind: str, name: str, columns: Mapping[str, object], *, replace: bool
) -> int:
    """The id of the caller's new row. One that it replaces goes, with its children."""
    check_names(_noun(kind), [name])
    if not db.can_write:
        raise NotSupported(f'cannot store {_noun(kind)} "{name}" in a read-only transaction')
    enrol(db, db.user)
    # Two calls that replace the same name take turns.
    db.execute(
        "SELECT pg_advisory_xact_lock(hashtext(current_user || $1), hashtext($2))", kind, name
    )
    if replace:
        drop_own(db, kind, name, if_exists=True)
    values = ", ".join(f"${number}" for number in range(1, len(columns) + 2))
    inserted = db.execute(
        f"""INSERT INTO omics_store.{kind} (name, {", ".join(columns)}) VALUES ({values})
            ON CONFLICT (name, owner) DO NOTHING RETURNING id""",
        name,
        *columns.values(),
    )
    if not inserted:
        raise AlreadyExists(
            f'{_noun(kind)} "{name}" already exists',
            hint="Choose another name, or pass replace => true.",
        )
    return int(inserted[0]["id"])


def grant_own(db: Database, kind: str, name: str, role: str) -> None:
    """Add a role to the `readers` of the caller's row."""
    row_id = lock_own(db, kind, name)
    if not db.query("SELECT 1 FROM pg_roles WHERE rolname::text = $1", role):
        raise NotFound(
            f'role "{role}" does not exist', hint="To share with every user, name omics_user."
        )
    enrol(db, role)
    db.execute(
        f"""UPDATE omics_store.{kind} SET readers = array_remove(readers, $2::name) || $2::name
            WHERE id = $1""",
        row_id,
        role,
    )


def revoke_own(db: Database, kind: str, name: str, role: str) -> None:
    revoked = db.execute(
        f"""UPDATE omics_store.{kind} SET readers = array_remove(readers, $2::name)
            WHERE id = $1 AND $2::name = ANY (readers) RETURNING id""",
        lock_own(db, kind, name),
        role,
    )
    if not revoked:
        raise NotFound(
            f'{_noun(kind)} "{name}" is not shared with role "{role}"',
            hint=f"The column shared_with of omics.{kind}s lists the roles.",
        )


def drop_own(db: Database, kind: str, name: str, *, if_exists: bool) -> None:
    dropped = db.execute(
        f"DELETE FROM omics_store.{kind} WHERE name = $1 AND owner = current_user RETURNING id",
        name,
    )
    if not dropped and not if_exists:
        _not_own(db, kind, name)


def lock_own(db: Database, kind: str, name: str) -> int:
    """The id of the caller's row."""
    rows = db.execute(
        f"""SELECT id FROM omics_store.{kind} WHERE name = $1 AND owner = current_user
            FOR NO KEY UPDATE""",
        name,
    )
    return int(rows[0]["id"]) if rows else _not_own(db, kind, name)


def _not_own(db: Database, kind: str, name: str) -> NoReturn:
    db.execute("SELECT omics_internal.find($1, $2, NULL)", kind, name)  # Raises if there is none.
    raise PermissionDenied(
        f'{_noun(kind)} "{name}" belongs to another role', hint="Only its owner can change it."
    )


def _noun(kind: str) -> str:
    return kind.replace("_", " ")
