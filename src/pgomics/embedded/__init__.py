"""A private PostgreSQL server with PL/Python, fetched on first use. It knows no schema."""

from pgomics.embedded.server import EmbeddedServer, Status

__all__ = ["EmbeddedServer", "Status"]
