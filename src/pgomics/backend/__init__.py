"""Runs operations inside a PostgreSQL backend, over PL/Python."""
