"""Quantized matrices as bitmaps."""

from alembic import op

revision = "0003"
down_revision = "0002"

TABLES = """
SELECT 1;
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(TABLES)
