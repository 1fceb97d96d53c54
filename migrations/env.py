"""Runs the revisions on the installer's connection, inside its transaction."""

from alembic import context

context.configure(
    connection=context.config.attributes["connection"],
    version_table="revision",
    version_table_schema="omics_sealed",
)
context.run_migrations()
