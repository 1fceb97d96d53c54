import gzip

import pandas as pd
import psycopg
import pytest

from pgomics.errors import AlreadyExists, InvalidData, NotFound, PermissionDenied

GMT = "A\tfirst\tx\ty\ty\t\r\n\nB's; --\t\tz\t007\nempty\tnothing\n"


def members(db, name):
    return dict(db.gene_sets(name)[["gene_set", "genes"]].to_numpy())


def test_a_gmt_file_keeps_names_and_order_and_counts_a_gene_once(either_db, tmp_path):
    path = tmp_path / "from file.gmt.gz"
    path.write_bytes(gzip.compress(GMT.encode("utf-8-sig")))
    assert either_db.load_gene_sets(path).to_numpy().tolist() == [["from file", 3, 4]]
    assert members(either_db, "from file") == {
        "A": ["x", "y"],
        "B's; --": ["z", "007"],
        "empty": [],
    }
    assert either_db.gene_sets("from file")["description"].isna().tolist() == [False, True, False]


def test_a_table_a_frame_and_a_mapping_give_the_same_sets(either_db):
    rows = [("a", 7, "d"), ("a", 5, None), ("a", 7, "d"), ("b", 5, None), ("b", None, None)]
    either_db.sql('CREATE TABLE "go terms" (term text, entrez integer, label text)')
    for row in rows:
        either_db.sql('INSERT INTO "go terms" VALUES (%s, %s, %s)', row)
    frame = pd.DataFrame(rows, columns=["term", "entrez", "label"])
    for source in ('"go terms"', frame):
        either_db.create_collection("go", source, "term", "entrez", "label", replace=True)
        assert members(either_db, "go") == {"a": ["5", "7"], "b": ["5"]}
        assert either_db.gene_sets("go")["description"][0] == "d"
    either_db.create_collection("go", {"a": [5, 7], "b": ["5"]}, replace=True)
    assert members(either_db, "go") == {"a": ["5", "7"], "b": ["5"]}


@pytest.mark.parametrize(
    ("gmt", "message"),
    [
        ("A\td\tx\nB,d,y", "line 2 of the GMT text has no tab"),
        ("A\td\tx\nA\td\ty", "gene set names are repeated"),
        ("", "would have no genes"),
        ("\td\tx", "a gene set name is empty"),
        ("A\td\tx\x1fy", "control character"),
    ],
)
def test_bad_text_leaves_the_stored_collection_as_it_was(db, gmt, message):
    db.import_gmt("kept", "K\t\tk", replace=True)
    with pytest.raises(InvalidData, match=message):
        db.import_gmt("kept", gmt, replace=True)
    assert members(db, "kept") == {"K": ["k"]}


def test_a_name_is_taken_until_it_is_dropped(db, sql):
    db.import_gmt("taken", GMT)
    with pytest.raises(AlreadyExists):
        db.import_gmt("taken", GMT)
    db.drop_collection("taken")
    db.drop_collection("taken", if_exists=True)
    with pytest.raises(NotFound, match='collection "taken" does not exist'):
        db.drop_collection("taken")
    with pytest.raises(psycopg.errors.UndefinedObject):
        sql.execute("SELECT * FROM omics.gene_sets('taken')")
    orphans = """SELECT count(*) FROM omics_store.gene_set
                 WHERE collection NOT IN (SELECT id FROM omics_store.collection)"""
    assert sql.execute(orphans).fetchone() == (0,)


def test_a_collection_is_private_until_it_is_granted(new_role, connect_as):
    owner, reader = new_role(), new_role()
    with connect_as(owner) as mine, connect_as(reader) as theirs:
        mine.import_gmt("private", GMT)
        assert theirs.collections().empty
        assert theirs.sql("SELECT * FROM omics_store.gene_set").empty
        with pytest.raises(NotFound):
            theirs.enrich(["x"], "private")
        mine.grant_collection("private", reader)
        assert theirs.enrich(["x"], "private")["overlap"].tolist() == [1, 0]
        with pytest.raises(PermissionDenied):
            theirs.drop_collection("private")
        theirs.import_gmt("private", "own\t\tq")
        assert members(theirs, "private") == {"own": ["q"]}
        assert len(theirs.gene_sets("private", owner)) == 3
        mine.revoke_collection("private", reader)
        assert theirs.collections()["owner"].tolist() == [reader]
