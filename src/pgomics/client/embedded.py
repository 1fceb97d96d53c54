"""The embedded server, ready for use."""

import sys

import psycopg

from pgomics.client.installer import install, read_installation
from pgomics.client.release import release_digest
from pgomics.client.server_errors import our_errors
from pgomics.embedded import EmbeddedServer


def embedded_url(server: EmbeddedServer | None = None) -> str:
    """Start the server and its scheduler, bring `omics` up to date, and give a superuser's URL."""
    server = (server or EmbeddedServer()).start()
    url = server.url
    with our_errors(), psycopg.connect(url, autocommit=True) as connection:
        installed = read_installation(connection)
    if installed is None or installed.digest != release_digest():
        install(url)
    ticker = [sys.executable, "-P", "-m", "pgomics.client.ticker", str(server.home)]
    server.keep_companion("ticker", ticker)
    return url
