"""Quantized matrices as bitmaps."""

from alembic import op

revision = "0003"
down_revision = "0002"

TABLES = """
-- A cache, filled by searches that otherwise only read. It has no unique key and no foreign key,
-- since either would make such a search wait for another, or hold up a refresh. The price is a
-- rare duplicate, or a row that outlives its version; the owner's next write removes those.
CREATE TABLE omics_store.quantization (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    version    bigint NOT NULL,
    owner      name NOT NULL DEFAULT current_user,
    request    text NOT NULL,
    method     text NOT NULL CHECK (method IN ('levels', 'width', 'quantiles', 'discrete')),
    amount     float8,
    width      float8,
    scope      text NOT NULL,
    scale      text NOT NULL,
    missing    text NOT NULL,
    n_levels   integer NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON omics_store.quantization (version);
CALL omics_sealed.attach('omics_store.quantization', 'version', 'omics_store.version');
CREATE POLICY own_reading ON omics_store.quantization FOR SELECT
    USING (owner = (SELECT omics_sealed.caller()));
CREATE POLICY own_locking ON omics_store.quantization FOR UPDATE
    USING (owner = (SELECT omics_sealed.caller())) WITH CHECK (false);
CREATE POLICY own_deleting ON omics_store.quantization FOR DELETE
    USING (owner = (SELECT omics_sealed.caller()));

-- One level of equation 8: the rows and the columns that are not empty, with their positions.
-- A row per bitmap would take ten times as long to write and read; the views show them so.
CREATE TABLE omics_store.elementary_matrix (
    quantization   bigint NOT NULL,
    level          bigint NOT NULL,
    code           bigint NOT NULL,
    n_cells        bigint NOT NULL,
    lower          float8,
    upper          float8,
    centroid       float8,
    genes          integer[] NOT NULL,
    gene_bitmaps   varbit[] NOT NULL,
    samples        integer[] NOT NULL,
    sample_bitmaps varbit[] NOT NULL,
    PRIMARY KEY (quantization, level)
) WITH (toast_tuple_target = 8160);
ALTER TABLE omics_store.elementary_matrix
    ALTER genes SET STORAGE EXTERNAL,
    ALTER gene_bitmaps SET STORAGE EXTERNAL,
    ALTER samples SET STORAGE EXTERNAL,
    ALTER sample_bitmaps SET STORAGE EXTERNAL;
CALL omics_sealed.attach(
    'omics_store.elementary_matrix', 'quantization', 'omics_store.quantization');
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(TABLES)
