"""PCA models."""

from alembic import op

revision = "0002"
down_revision = "0001"

TABLES = """
-- A model outlives the version that it was fitted on, so it has no foreign key and keeps its own
-- names. A gene is standardized as (x - center) * weight.
CREATE TABLE omics_store.model (
    id             bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    owner          name NOT NULL DEFAULT current_user,
    name           text NOT NULL,
    dataset        bigint NOT NULL,
    dataset_name   text NOT NULL,
    version        bigint NOT NULL,
    options        jsonb NOT NULL,
    recipe         text,
    n_genes        integer NOT NULL,
    n_samples      integer NOT NULL,
    n_missing      bigint NOT NULL,
    iterations     integer NOT NULL,
    converged      boolean NOT NULL,
    squares        float8 NOT NULL,
    sample_squares float8[] NOT NULL,
    genes          text[] NOT NULL,
    samples        text[] NOT NULL,
    center         float8[] NOT NULL,
    weight         float8[],
    fitted_at      timestamptz NOT NULL DEFAULT clock_timestamp(),
    UNIQUE (name, owner)
);
ALTER TABLE omics_store.model
    ALTER recipe SET STORAGE EXTERNAL,
    ALTER sample_squares SET STORAGE EXTERNAL,
    ALTER genes SET STORAGE EXTERNAL,
    ALTER samples SET STORAGE EXTERNAL,
    ALTER center SET STORAGE EXTERNAL,
    ALTER weight SET STORAGE EXTERNAL;
-- Sharing a dataset shares its owner's models of it, but not those of data that it no longer holds.
CALL omics_sealed.protect(
    'omics_store.model',
    $$owner = (SELECT omics_sealed.caller())
      OR (version, owner) IN (SELECT d.version, d.owner FROM omics_store.dataset AS d)$$,
    'owner = (SELECT omics_sealed.caller())');

-- A column of U, S and V in X = USV'. V is NaN for a sample that was left out.
CREATE TABLE omics_store.component (
    model          bigint NOT NULL,
    component      integer NOT NULL,
    singular_value float8 NOT NULL,
    right_vector   float8[] NOT NULL,
    loadings       float8[] NOT NULL,
    PRIMARY KEY (model, component)
);
ALTER TABLE omics_store.component
    ALTER right_vector SET STORAGE EXTERNAL,
    ALTER loadings SET STORAGE EXTERNAL;
CALL omics_sealed.attach('omics_store.component', 'model', 'omics_store.model');
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(TABLES)
