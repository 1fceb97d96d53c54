"""Stored bicluster results and gene sets."""

from alembic import op

revision = "0004"
down_revision = "0003"

RESULTS = """
-- A result outlives the version that it was found in, so it has no foreign key and keeps names.
CREATE TABLE omics_store.bicluster_result (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    owner        name NOT NULL DEFAULT current_user,
    name         text NOT NULL,
    dataset      bigint NOT NULL,
    dataset_name text NOT NULL,
    version      bigint NOT NULL,
    options      jsonb NOT NULL,
    created_at   timestamptz NOT NULL DEFAULT now(),
    UNIQUE (name, owner)
);
-- Sharing a dataset shares its owner's results, but not those of data that it no longer holds.
CALL omics_sealed.protect(
    'omics_store.bicluster_result',
    $$owner = (SELECT omics_sealed.caller())
      OR (version, owner) IN (SELECT d.version, d.owner FROM omics_store.dataset AS d)$$,
    'owner = (SELECT omics_sealed.caller())');

CREATE TABLE omics_store.bicluster (
    result         bigint NOT NULL,
    rank           integer NOT NULL,
    pattern        text,
    residue        float8,
    p              float8,
    score          float8,
    genes          text[] NOT NULL,
    samples        text[] NOT NULL,
    anticorrelated text[] NOT NULL,
    PRIMARY KEY (result, rank)
);
CALL omics_sealed.attach('omics_store.bicluster', 'result', 'omics_store.bicluster_result');
"""

GENE_SETS = """
CREATE TABLE omics_store.collection (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    owner      name NOT NULL DEFAULT current_user,
    name       text NOT NULL,
    readers    name[] NOT NULL DEFAULT '{}',
    n_sets     integer NOT NULL,
    n_genes    integer NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (name, owner)
);
CALL omics_sealed.protect(
    'omics_store.collection',
    $$owner = (SELECT omics_sealed.caller())
      OR readers && (SELECT omics_sealed.memberships())$$,
    'owner = (SELECT omics_sealed.caller())');

CREATE TABLE omics_store.gene_set (
    collection  bigint NOT NULL,
    position    integer NOT NULL,
    name        text NOT NULL,
    description text,
    genes       text[] NOT NULL,
    PRIMARY KEY (collection, position)
);
CALL omics_sealed.attach('omics_store.gene_set', 'collection', 'omics_store.collection');
"""


def upgrade() -> None:
    for script in (RESULTS, GENE_SETS):
        op.get_bind().exec_driver_sql(script)
