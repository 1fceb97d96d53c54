"""Datasets whose cells lie on other servers, and the parts that a server holds for others."""

from alembic import op

revision = "0006"
down_revision = "0005"

COORDINATOR = """
-- A distributed version keeps its names and statistics here, with NULL for the cells.
ALTER TABLE omics_store.expression ALTER expression DROP NOT NULL;

-- The address and password are with the foreign server pgomics_shard_<id>.
CREATE TABLE omics_internal.shard (
    id   integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL UNIQUE
);

-- The genes of a version are dealt out in turn to `shards`, where they make up `parts`. No user
-- may write here, since whoever names a part can read it.
CREATE TABLE omics_internal.placement (
    version    bigint NOT NULL,
    shards     integer[] NOT NULL,
    parts      uuid[] NOT NULL,
    retired_by xid8
);
CREATE UNIQUE INDEX ON omics_internal.placement (version) WHERE retired_by IS NULL;
ALTER TABLE omics_internal.placement ENABLE ROW LEVEL SECURITY;
CREATE POLICY reading ON omics_internal.placement FOR SELECT
    USING (retired_by IS NULL AND version = ANY (ARRAY(SELECT v.id FROM omics_store.version AS v)));

CREATE FUNCTION omics_sealed.retire_with_version() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    UPDATE omics_internal.placement SET retired_by = pg_current_xact_id()
    WHERE version = OLD.id AND retired_by IS NULL;
    RETURN NULL;
END $$;
REVOKE ALL ON FUNCTION omics_sealed.retire_with_version FROM PUBLIC;
CREATE TRIGGER retire_placement AFTER DELETE ON omics_store.version
    FOR EACH ROW EXECUTE FUNCTION omics_sealed.retire_with_version();
"""

SHARD = """
-- `home` identifies the coordinator's database, and `writer` its transaction. `base` is the part
-- with the same genes of the version's base.
CREATE TABLE omics_store.part (
    id     uuid PRIMARY KEY,
    owner  name NOT NULL DEFAULT current_user,
    home   text NOT NULL,
    writer bigint NOT NULL,
    base   uuid
);
CALL omics_sealed.protect('omics_store.part', 'owner = (SELECT omics_sealed.caller())',
                          'owner = (SELECT omics_sealed.caller())');

-- A gene's values as raw doubles: postgres_fdw would turn an array into decimal text.
CREATE TABLE omics_store.part_row (
    part     uuid NOT NULL,
    position integer NOT NULL,
    cells    bytea NOT NULL,
    PRIMARY KEY (part, position)
) WITH (toast_tuple_target = 8160);
ALTER TABLE omics_store.part_row ALTER cells SET STORAGE EXTERNAL;
CALL omics_sealed.attach('omics_store.part_row', 'part', 'omics_store.part');

-- A request is inserted and answered within one transaction, so no other ever sees it.
CREATE UNLOGGED TABLE omics_store.part_request (
    part    uuid NOT NULL,
    shard   text NOT NULL,
    digest  text NOT NULL,
    request bytea NOT NULL
);
CALL omics_sealed.attach('omics_store.part_request', 'part', 'omics_store.part');
"""


def upgrade() -> None:
    for script in (COORDINATOR, SHARD):
        op.get_bind().exec_driver_sql(script)
