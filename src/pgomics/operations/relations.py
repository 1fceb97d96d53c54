"""A user's table or view, read with their rights and under their search_path."""

from contextlib import AbstractContextManager
from typing import NamedTuple

from pgomics.errors import InvalidArgument, NotFound, nearest_hint
from pgomics.operations.database import Database
from pgomics.sqlgen.quoting import identifier, literal


class RelationColumn(NamedTuple):
    name: str
    type: str
    is_number: bool
    #: In bytes; 0 unless the type is an integer.
    integer_width: int


class Heap(NamedTuple):
    """An ordinary table."""

    sql: str
    n_pages: int


class Relation(NamedTuple):
    schema: str
    name: str
    oid: int
    columns: dict[str, RelationColumn]

    @property
    def sql(self) -> str:
        return identifier(self.schema, self.name)

    def column(self, name: str) -> RelationColumn:
        if name not in self.columns:
            raise NotFound(
                f'table {self.name} has no column "{name}"', hint=nearest_hint(name, self.columns)
            )
        return self.columns[name]


def as_caller(db: Database, **settings: object) -> AbstractContextManager[None]:
    """A view's functions may rely on the caller's search_path. Qualify every name meanwhile."""
    return db.settings(search_path=db.caller_search_path, **settings)


def open_relation(db: Database, source: str) -> Relation:
    """The relation that `source` names: the text of a regclass, as an operation receives it."""
    with as_caller(db):
        (found,) = db.query(f"SELECT {literal(source)}::pg_catalog.regclass::bigint AS oid")
    described = db.query(
        """SELECT CASE n.oid WHEN pg_my_temp_schema() THEN 'pg_temp' ELSE n.nspname::text END
                      AS schema, c.relname::text AS name
           FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace
           WHERE c.oid = $1::oid AND c.relkind IN ('r', 'm', 'v', 'p', 'f')""",
        found["oid"],
    )
    if not described:
        raise InvalidArgument("the source is not a table or view")
    columns = db.query(
        """SELECT a.attname::text AS name, format_type(a.atttypid, NULL) AS type,
                  t.typcategory = 'N' AS is_number,
                  CASE WHEN ARRAY[t.oid, t.typbasetype] && '{int2,int4,int8}'::regtype[]::oid[]
                       THEN t.typlen ELSE 0 END AS integer_width
           FROM pg_attribute AS a JOIN pg_type AS t ON t.oid = a.atttypid
           WHERE a.attrelid = $1::oid AND a.attnum > 0 AND NOT a.attisdropped
           ORDER BY a.attnum""",
        found["oid"],
    )
    by_name = {column["name"]: RelationColumn(**column) for column in columns}
    return Relation(oid=found["oid"], columns=by_name, **described[0])


def heaps_of(db: Database, relation: Relation) -> list[Heap]:
    """The table or its partitions, if reading those by page gives the caller the same rows."""
    tables = db.query(
        """SELECT n.nspname::text AS schema, c.relname::text AS name, c.relkind <> 'p' AS is_leaf,
                  pg_relation_size(c.oid) / current_setting('block_size')::integer AS n_pages,
                  has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE')
                  AND CASE WHEN c.oid = $1::oid AND c.relkind IN ('r', 'm')
                           THEN NOT c.relhassubclass
                           ELSE c.relkind IN ('r', 'p') AND NOT row_security_active(c.oid) END
                      AS is_readable
           FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace
           WHERE c.oid IN (SELECT $1::oid UNION SELECT relid FROM pg_partition_tree($1::oid))
           ORDER BY c.oid""",
        relation.oid,
    )
    if not all(table["is_readable"] for table in tables):
        return []
    return [Heap(identifier(t["schema"], t["name"]), t["n_pages"]) for t in tables if t["is_leaf"]]
