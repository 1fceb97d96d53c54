"""Walks the catalog, so that a new function, table or view cannot skip the rules."""

import re

import psycopg
import pytest

from pgomics import PgomicsError
from pgomics.client.release import server_packages
from tests.support import value, vertical

FUNCTIONS = """SELECT proname FROM pg_proc AS p JOIN pg_language AS l ON l.oid = prolang
               WHERE pronamespace::regnamespace::text LIKE 'omics%' AND """
RELATIONS = "SELECT relname FROM pg_class WHERE relnamespace::regnamespace::text LIKE 'omics%' AND "
RULES = {
    # The three name nothing unqualified; the test of a crowded search_path below runs them.
    "open to the caller's search_path": FUNCTIONS
    + """prosqlbody IS NULL AND lanname <> 'internal' AND prokind <> 'a'
         AND NOT coalesce(proconfig::text LIKE '%search_path=pg_catalog, pg_temp%', false)
         AND proname NOT IN ('read', 'write', 'run_jobs')""",
    "running with the installer's rights": FUNCTIONS
    + """prosecdef AND has_schema_privilege('omics_user', pronamespace, 'USAGE')
         AND proname NOT IN ('floats', 'integers', 'bigints', 'enrol')""",
    "raw memory within reach": FUNCTIONS
    + "lanname IN ('internal', 'c') AND prokind <> 'a'"
    + " AND has_schema_privilege('omics_user', pronamespace, 'USAGE')",
    "without row security": RELATIONS
    + "relnamespace = 'omics_store'::regnamespace AND relkind IN ('r', 'p') AND NOT relrowsecurity",
    "writable without row security": RELATIONS
    + """relkind = 'r' AND (has_table_privilege('omics_user', oid, 'TRUNCATE, TRIGGER')
         OR NOT relrowsecurity
            AND has_any_column_privilege('omics_user', oid, 'INSERT, UPDATE'))""",
    "a view that reads as its owner": RELATIONS
    + "relkind = 'v' AND NOT coalesce(reloptions::text LIKE '%security_invoker%', false)",
    "a policy that trusts a role's name": """SELECT tablename FROM pg_policies
        WHERE schemaname LIKE 'omics%' AND concat(qual, with_check) ~* 'current_user|rolname'""",
    "in the planner's statistics": """SELECT tablename, attname FROM pg_stats
        WHERE schemaname = 'omics_store'
        AND concat(most_common_vals, histogram_bounds) ~ '[a-z.]'""",
}
SECRET = "confidential"


def stocked(db):
    """Gives a role one of everything, all named `private` and holding the secret."""
    db.sql(f"""{vertical("source")};
        UPDATE source SET gene = gene || '{SECRET}', sample = sample || '{SECRET}';
        CREATE TABLE notes AS SELECT DISTINCT sample, '{SECRET}' AS tissue FROM source;
        CREATE TABLE found AS SELECT array_agg(DISTINCT gene) AS genes,
                                     array_agg(DISTINCT sample) AS samples FROM source""")
    db.create_dataset("private", "source").pca(k=2)
    db.call("annotate_samples", dataset="private", source="notes")
    db.call("quantize", dataset="private", levels=2)
    db.call("store_biclusters", dataset="private", source="found", result="private")
    db.create_collection("private", "source", set_column="sample")
    db.schedule("private", "@yearly", f"SELECT {SECRET}")
    db.run_job("private")
    return db


@pytest.fixture
def keeper(analyst):
    return stocked(analyst())


def calls(db, text, owner=None):
    """Every function, with `text` for each name that it takes."""
    plain = {"text": text, "regclass": text, "text[]": [text], "double precision[]": [1.0]}
    for name, signature in db._session.signatures.items():
        arguments = {
            argument: plain.get(type_, 1)
            for argument, type_ in signature.arguments
            if argument not in signature.defaults
        }
        arguments |= {a: owner for a, _ in signature.arguments if a.endswith("owner")}
        arguments |= {a: v for a, v in VALID.items() if a in arguments}
        yield name, arguments


VALID = {"pattern": "constant", "type": "numeric", "cron": "@daily", "role": "omics_user"}


def outcome(db, function, arguments):
    with db._session.connection.transaction(force_rollback=True):
        try:
            return db.call(function, **arguments).to_csv()
        except PgomicsError as error:
            return f"{error.sqlstate} {error}"


def test_nothing_breaks_a_rule(sql, keeper):
    for (table,) in sql.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'omics_store'"):
        sql.execute(f"ANALYZE omics_store.{table}")
    broken = {rule: sql.execute(query).fetchall() for rule, query in RULES.items()}
    assert broken == {rule: [] for rule in RULES}


def test_server_code_has_no_evaluator():
    sources = {
        f"{p.name}/{name}": text for p in server_packages() for name, text in p.files.items()
    }
    evaluator = re.compile(r"(?<![\w.])(eval|exec|__import__)\(|subprocess|os\.system|pickle\.")
    assert [name for name, text in sources.items() if evaluator.search(text)] == []


def test_no_table_or_view_shows_anothers_rows(sql, keeper, analyst):
    stranger = analyst()
    relations = sql.execute(
        """SELECT oid::regclass::text FROM pg_class WHERE relkind IN ('r', 'v')
           AND relnamespace IN ('omics'::regnamespace, 'omics_store'::regnamespace)"""
    ).fetchall()
    assert len(relations) > 20
    for (relation,) in relations:
        assert value(stranger, f"SELECT count(*) FROM {relation}") == 0, relation
        if relation.startswith("omics_store."):
            assert value(stranger, f"DELETE FROM {relation} RETURNING 1") is None
    assert value(keeper, "SELECT count(*) FROM omics.cells('private')") == 50


def test_every_function_treats_forbidden_as_absent(keeper, analyst):
    stranger = analyst()
    for owner in (None, keeper.role):
        pairs = zip(*(calls(stranger, name, owner) for name in ("private", "nothing")), strict=True)
        for forbidden, absent in pairs:
            seen = outcome(stranger, *forbidden)
            assert seen.replace("private", "nothing") == outcome(stranger, *absent)
            assert SECRET not in seen


def test_a_backend_keeps_nothing_from_the_role_it_had_before(db, keeper, analyst):
    stranger = analyst()
    try:
        for function, arguments in calls(db, "private", keeper.role):
            db.sql(f"SET ROLE {keeper.role}")
            outcome(db, function, arguments)
            db.sql(f"SET ROLE {stranger.role}")
            assert SECRET not in outcome(db, function, arguments), function
    finally:
        db.sql("RESET ROLE")


def test_every_function_answers_alike_without_plpython(keeper, analyst, hosted_url):
    def answers(db):
        for function, arguments in calls(db, "private"):
            if "shard" not in function and "distribute" not in function:
                seen = outcome(db, function, arguments)
                # Ids, role names, times and last digits differ.
                yield function, re.sub(r"(?<=\.\d{3})\d+|(?<![.\d])\d+(?![.\d])", "", seen)

    assert dict(answers(stocked(analyst(hosted_url)))) == dict(answers(keeper))


def test_any_text_stays_text(keeper):
    awkward = "it's \"%s\" $1 {0} \\'); -- ../é"
    keeper.sql("UPDATE source SET gene = %s WHERE gene LIKE 'g1c%%'", [awkward])
    keeper.create_dataset(awkward, "source").pca(k=2)
    keeper.create_collection(awkward, "source", set_column="sample")
    for function, arguments in calls(keeper, awkward):
        signature = keeper._session.signature(function)
        optional = [a for a, type_ in signature.arguments if type_ in ("text", "text[]")]
        tables = {a: "source" for a, type_ in signature.arguments if type_ == "regclass"}
        for changed in optional:
            seen = outcome(keeper, function, arguments | tables | {changed: awkward})
            # A syntax error, or a fault in Python.
            assert not seen.startswith(("42601", "38000")), (function, changed, seen)


def test_a_crowded_search_path_changes_no_result(keeper):
    """Every built-in function, operator and type gets a namesake that comes first, and fails."""

    def results(connection):
        found = {}
        for name, given in calls(keeper, "private"):
            terms = ", ".join(f"{argument} => %({argument})s" for argument in given)
            try:
                with connection.transaction(force_rollback=True):
                    rows = connection.execute(f"SELECT * FROM omics.{name}({terms})", given)
                    # The others show ids or times.
                    repeatable = keeper._session.signature(name).stable and name != "bicluster_sql"
                    found[name] = rows.fetchall() if repeatable else rows.rowcount
            except psycopg.Error as error:
                found[name] = error.sqlstate
        return found

    expected = results(keeper._session.connection)
    assert sum(not isinstance(result, str) for result in expected.values()) > 40
    keeper.sql("""DO $$ DECLARE statement text; BEGIN
        FOR statement IN
            SELECT format('CREATE FUNCTION %I.%I(%s) RETURNS int LANGUAGE plpgsql AS %L', user,
                          proname, oidvectortypes(proargtypes), 'BEGIN RAISE ''namesake''; END')
            FROM pg_proc WHERE pronamespace = 'pg_catalog'::regnamespace AND NOT EXISTS (
                SELECT FROM pg_type WHERE oid = ANY (proargtypes) AND typtype = 'p'
                AND typname !~ '^any(array|nonarray|element|compatible|compatiblearray)$')
            UNION ALL
            SELECT format('CREATE OPERATOR %I.%s (FUNCTION = %1$I.%3$I, LEFTARG = %4$s,
                           RIGHTARG = %5$s)', user, oprname, proname, oprleft::regtype,
                          oprright::regtype)
            FROM pg_operator JOIN pg_proc AS p ON p.oid = oprcode
            WHERE oprkind = 'b' AND oprnamespace = 'pg_catalog'::regnamespace
              AND oidvectortypes(proargtypes) !~ 'range|enum|record'
        LOOP EXECUTE statement; END LOOP;
        CREATE DOMAIN text AS point; CREATE DOMAIN float8 AS point; CREATE DOMAIN bytea AS point;
        CREATE DOMAIN jsonb AS point; CREATE DOMAIN regclass AS point;
        END $$""")
    with psycopg.connect(keeper.url, autocommit=True) as crowded:
        crowded.execute(f"SET search_path = {keeper.role}, pg_catalog")
        with pytest.raises(psycopg.errors.RaiseException):
            crowded.execute("SELECT 1 + 1")
        crowded.execute("CALL omics.run_jobs()")
        crowded.execute("SELECT omics.create_dataset('again', 'source')")
        crowded.execute("SELECT omics.annotate_samples('again', 'notes')")
        crowded.execute("SELECT omics.store_biclusters('again', 'found', 'again')")
        crowded.execute("SELECT omics.create_collection('again', 'source', 'sample')")
        crowded.execute("SELECT omics.drop_dataset('again')")
        found = results(crowded)
    assert {name: rows for name, rows in found.items() if rows != expected[name]} == {}
