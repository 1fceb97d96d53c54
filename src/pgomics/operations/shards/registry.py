"""Adds and removes shards."""

from urllib.parse import parse_qsl, unquote, urlsplit

from pgomics.errors import (
    AlreadyExists,
    InvalidArgument,
    NotFound,
    PermissionDenied,
    ServerError,
    nearest_hint,
)
from pgomics.operations.arguments import operation
from pgomics.operations.database import Database
from pgomics.operations.limits import check_names
from pgomics.operations.shards.parts import require_shard_support, sweep

# A host that has gone silent is given up within about a minute. A URL may override these.
_DEFAULT_OPTIONS = {
    "async_capable": "true",
    "batch_size": "500",
    "fetch_size": "1000",
    "connect_timeout": "10",
    "keepalives_idle": "30",
    "keepalives_interval": "10",
    "keepalives_count": "3",
}


@operation
def add_shard(db: Database, *, name: str, url: str, replace: bool) -> None:
    _require_superuser(db)
    check_names("shard", [name])
    options = _DEFAULT_OPTIONS | {"user": db.user} | _libpq_options(url)
    added = db.execute(
        f"""INSERT INTO omics_internal.shard (name) VALUES ($1) ON CONFLICT (name)
            DO {"UPDATE SET name = excluded.name" if replace else "NOTHING"} RETURNING id""",
        name,
    )
    if not added:
        raise AlreadyExists(
            f'shard "{name}" already exists', hint="To change its address, pass replace => true."
        )
    (row,) = db.execute(
        """SELECT omics_sealed.connect($1::integer, $2) = digest AS same_release
           FROM omics_internal.installation""",
        added[0]["id"],
        options,
    )
    if not row["same_release"]:
        raise ServerError(
            f'shard "{name}" has another release of pgomics',
            hint="Run pgomics install --url URL on both servers.",
        )


@operation
def drop_shard(db: Database, *, name: str) -> None:
    _require_superuser(db)
    known = {row["name"]: row["id"] for row in db.execute("TABLE omics_internal.shard")}
    if name not in known:
        raise NotFound(f'shard "{name}" does not exist', hint=nearest_hint(name, known))
    sweep(db)
    # This waits for a distribution that is under way, so it comes before the count.
    db.execute("DELETE FROM omics_internal.shard WHERE name = $1", name)
    (used,) = db.execute(
        """SELECT count(*) FROM omics_internal.placement JOIN omics_store.dataset USING (version)
           WHERE $1::integer = ANY (shards) AND retired_by IS NULL""",
        known[name],
    )
    if used["count"]:
        raise ServerError(
            f'shard "{name}" holds a part of {used["count"]:,} of the datasets',
            hint="Gather or drop them first. omics.datasets shows each one's shards.",
        )
    db.execute("CALL omics_sealed.disconnect($1::integer)", known[name])


def _require_superuser(db: Database) -> None:
    require_shard_support(db)
    if not db.query("SELECT rolsuper FROM pg_roles WHERE rolname = current_user")[0]["rolsuper"]:
        raise PermissionDenied("only a superuser can add or drop a shard")


def _libpq_options(url: str) -> dict[str, str]:
    try:
        parts = urlsplit(url)
        # `hostname` would change the case of a socket's folder.
        host = parts.netloc.rpartition("@")[2].removesuffix(f":{parts.port}").strip("[]")
    except ValueError:
        parts = urlsplit("")
    if parts.scheme not in ("postgresql", "postgres"):
        raise InvalidArgument(
            "url is not a PostgreSQL URL",
            hint="Write postgresql://user:password@host:port/database",
        )
    given = {
        "user": parts.username,
        "password": parts.password,
        "host": host,
        "port": parts.port,
        "dbname": parts.path[1:],
    }
    options = {key: unquote(str(value)) for key, value in given.items() if value}
    # To libpq a plus sign is no space.
    return options | dict(parse_qsl(parts.query.replace("+", "%2B")))
