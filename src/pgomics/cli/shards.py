"""The command that names two servers: the coordinator by --url, and a shard."""

from pgomics.client.connection import Connection


def add(db: Connection, name: str, shard_url: str, replace: bool = False) -> None:
    """Register a server that has pgomics installed. It takes a superuser.

    Args:
        name: The shard's name.
        shard_url: How this server reaches it: postgresql://user:password@host:port/database.
        replace: Change the address of a shard of that name.
    """
    db.add_shard(name, shard_url, replace)
