"""The `pgomics` command."""

from pgomics.cli.app import main

__all__ = ["main"]
