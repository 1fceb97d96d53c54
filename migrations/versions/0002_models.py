"""PCA models."""

from alembic import op

revision = "0002"
down_revision = "0001"

TABLES = """
SELECT 1;
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(TABLES)
