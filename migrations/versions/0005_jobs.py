"""Scheduled jobs and their runs."""

from alembic import op

revision = "0005"
down_revision = "0004"

TABLES = """
CREATE TABLE omics_store.job (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    owner       name NOT NULL DEFAULT current_user,
    name        text NOT NULL,
    cron        text NOT NULL,
    timezone    text NOT NULL,
    query       text,
    search_path text NOT NULL,
    dataset     text,
    max_loss    float8 NOT NULL,
    timeout     interval NOT NULL,
    paused      boolean NOT NULL DEFAULT false,
    next_run_at timestamptz NOT NULL,
    UNIQUE (name, owner)
);
CALL omics_sealed.protect(
    'omics_store.job',
    'owner = (SELECT omics_sealed.caller())',
    'owner = (SELECT omics_sealed.caller())');

-- A run is committed as running, and its runner then holds a lock on the row until it ends.
CREATE TABLE omics_store.job_run (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    job         bigint NOT NULL,
    status      text NOT NULL DEFAULT 'running'
                CHECK (status IN ('running', 'succeeded', 'skipped', 'failed')),
    pid         integer NOT NULL DEFAULT pg_backend_pid(),
    started_at  timestamptz NOT NULL DEFAULT clock_timestamp(),
    deadline    timestamptz NOT NULL,
    finished_at timestamptz,
    -- A hash of the query and of the data that it ran on.
    inputs      text,
    error       text
);
CREATE INDEX ON omics_store.job_run (job);
CALL omics_sealed.attach('omics_store.job_run', 'job', 'omics_store.job');
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(TABLES)
