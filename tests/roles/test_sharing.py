import pandas as pd
import pytest

from pgomics import InvalidArgument, NotFound, PermissionDenied
from tests.support import value, vertical


@pytest.fixture(params=["url", "hosted_url"])
def pair(request, analyst):
    """An owner with the dataset and model `study`, and another role."""
    owner, other = (analyst(request.getfixturevalue(request.param)) for _ in range(2))
    owner.sql(vertical("source"))
    owner.create_dataset("study", "source").pca(k=2)
    return owner, other


def names(db):
    return db.datasets()["name"].tolist()


def test_a_grant_lets_a_role_read_and_analyse_until_it_is_revoked(pair):
    owner, reader = pair
    owner["study"].quantize(levels=2)
    owner.grant_dataset("study", reader.role)
    shared = reader["study"]
    assert shared.correlate().equals(owner["study"].correlate())
    assert reader.pca_scores("study").equals(owner.pca_scores("study"))
    assert shared.quantize(levels=3)["n_cells"].sum() == 50
    for change in (
        lambda: reader.drop_dataset("study"),
        lambda: reader.refresh_dataset("study"),
        lambda: reader.grant_dataset("study", "omics_user"),
        lambda: reader.drop_model("study"),
        lambda: reader.sql("INSERT INTO omics_store.sample TABLE omics_store.sample"),
    ):
        with pytest.raises(PermissionDenied):
            change()
    assert value(reader, "UPDATE omics_store.expression SET gene = '' RETURNING 1") is None

    owner.sql("UPDATE source SET value = value + 1")
    owner.refresh_dataset("study")
    assert names(reader) == ["study"]
    owner.revoke_dataset("study", reader.role)
    for read in (shared.correlate, shared.genes, lambda: reader.pca_scores("study")):
        with pytest.raises(NotFound):
            read()
    assert value(reader, "SELECT count(*) FROM omics.gene_bitmaps") == 0


def test_an_object_of_anothers_never_stands_for_ones_own_of_that_name(pair):
    owner, reader = pair
    owner.grant_dataset("study", reader.role)
    theirs, their_model = reader["study"], reader.model("study")
    reader.sql(vertical("source"))
    reader.sql("UPDATE source SET value = -value")
    mine = reader.create_dataset("study", "source")
    mine.annotate_samples(pd.DataFrame({"dose": 2.5}, mine.samples()["sample"]))
    mine.pca(k=2)
    other = reader.load(mine.to_pandas().add_prefix("new"), "other")
    for change in (
        theirs.refresh,
        theirs.drop,
        theirs.add_samples,
        their_model.drop,
        lambda: theirs.drop_annotation("dose"),
        lambda: theirs.set_annotation_type("dose", "categorical"),
        lambda: theirs.annotate_samples("source"),
        lambda: other.add_samples(from_dataset=theirs),
        lambda: reader.gather_dataset(theirs),
    ):
        with pytest.raises(PermissionDenied):
            change()
    assert mine.annotations()["type"].tolist() == ["numeric"]
    assert reader.model("study").owner == reader.role
    assert reader.derive_dataset("copy", theirs).to_pandas().equals(-mine.to_pandas())
    assert their_model.project(theirs)["score"].tolist() == pytest.approx(
        owner.pca_scores("study")["score"].tolist()
    )
    mine.drop_annotation("dose")


def test_groups_and_ties(pair, analyst, new_role, admin):
    first, reader = pair
    second, group = analyst(first.url), new_role("")
    second.sql(vertical("source", 3))
    second.create_dataset("study", "source")
    first.grant_dataset("study", group)
    assert names(reader) == []
    admin.execute(f"GRANT {group} TO {reader.role}")
    second.grant_dataset("study", reader.role)
    with pytest.raises(InvalidArgument, match="ambiguous"):
        reader.dataset("study")
    assert reader.dataset("study", second.role).shape == (3, 5)
    first.grant_dataset("study", second.role)
    assert second["study"].shape == (3, 5)


def test_a_source_is_read_with_the_callers_rights(pair):
    owner, other = pair
    source = f"{owner.role}.source"
    owner.sql(f"GRANT USAGE ON SCHEMA {owner.role} TO {other.role}")
    with pytest.raises(PermissionDenied):
        other.create_dataset("mine", source)
    owner.sql(f"""GRANT SELECT ON source TO {other.role};
                  ALTER TABLE source ENABLE ROW LEVEL SECURITY;
                  CREATE POLICY few ON source USING (gene IN ('g1', 'g2'))""")
    assert other.create_dataset("mine", source).genes()["gene"].tolist() == ["g1", "g2"]
    owner.sql(f"REVOKE SELECT ON source FROM {other.role}")
    with pytest.raises(PermissionDenied):
        other.refresh_dataset("mine")


def test_a_role_needs_the_grant(new_role, connect_as, url):
    with pytest.raises(PermissionDenied, match="GRANT omics_user TO"):
        connect_as(new_role(""))


def test_a_namesake_of_a_dropped_role_inherits_nothing(analyst, sql, connect_as):
    leaver, colleague = analyst(), analyst()
    for db in (leaver, colleague):
        db.sql(vertical("source"))
        db.create_dataset("study", "source")
    leaver.schedule("left", "@yearly", "SELECT 1")
    colleague.grant_dataset("study", leaver.role)
    leaver.close()
    role = leaver.role
    sql.execute(f"""DROP OWNED BY {role} CASCADE; DROP ROLE {role};
                    CREATE ROLE {role} LOGIN PASSWORD '{role}' IN ROLE omics_user;
                    CREATE SCHEMA AUTHORIZATION {role}""")
    namesake = connect_as(role)
    assert names(namesake) == []
    namesake.sql(vertical("source", 3))
    namesake.create_dataset("study", "source")
    assert namesake.datasets()[["n_genes", "owner"]].values.tolist() == [[3, role]]
    assert namesake.jobs().empty

    heir = analyst()
    former = value(sql, "SELECT owner FROM omics.jobs WHERE name = 'left'")
    with pytest.raises(PermissionDenied):
        heir.sql("CALL omics.reassign_owned(%s, %s)", [former, heir.role])
    sql.execute("CALL omics.reassign_owned(%s, %s)", [former, heir.role])
    assert heir.datasets()[["n_genes", "owner"]].values.tolist() == [[10, heir.role]]
    assert heir.jobs()["paused"].tolist() == [True]


def test_a_renamed_role_keeps_its_data_and_grants(analyst, sql, connect_as):
    user, colleague = analyst(), analyst()
    for db, name in ((user, "own"), (colleague, "shared")):
        db.sql(vertical("source"))
        db.create_dataset(name, "source")
    user.derive_dataset("derived", "own")
    colleague.grant_dataset("shared", user.role)
    old, new = user.role, f"{user.role}_renamed"
    sql.execute(f"""ALTER ROLE {old} RENAME TO {new};
                    CREATE ROLE {old} LOGIN PASSWORD '{old}' IN ROLE omics_user""")
    assert names(user) == ["derived", "own", "shared"]
    namesake = connect_as(old)
    assert names(namesake) == []
    namesake.schedule("first write", "@yearly", "SELECT 1")
    assert (names(namesake), names(user)) == ([], ["derived", "own", "shared"])
    assert len(user.sql("SELECT * FROM omics.refresh_dataset('derived')")) == 2
    assert colleague.datasets()["shared_with"].tolist() == [[new]]
