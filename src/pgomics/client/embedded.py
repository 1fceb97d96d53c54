"""The embedded server, ready for use."""

import psycopg

from pgomics.client.installer import install, read_installation
from pgomics.client.release import release_digest
from pgomics.client.server_errors import our_errors
from pgomics.embedded import EmbeddedServer


def embedded_url(server: EmbeddedServer | None = None) -> str:
    """Start the server if need be, install or upgrade `omics`, and give a superuser's URL."""
    url = (server or EmbeddedServer()).start().url
    with our_errors(), psycopg.connect(url, autocommit=True) as connection:
        installed = read_installation(connection)
    if installed is None or installed.digest != release_digest():
        install(url)
    return url
