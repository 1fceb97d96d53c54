import pytest

import pgomics
from pgomics.client.demo import TABLE, store_study, synthetic_study


def test_the_demo_finds_what_was_planted(run, db, tmp_path):
    pairs, components, biclusters = run("demo --seed 5").out.split("\n\n")[1:4]
    a, b = pairs.splitlines()[3].split()[:2]
    assert a.startswith("module")
    assert a.partition("_")[0] == b.partition("_")[0]
    assert "variance_ratio" in components
    rows = [line.split() for line in biclusters.splitlines() if line.startswith(" ")]
    found = {row[5].partition("_")[0]: (int(row[2]), int(row[3])) for row in rows}
    for planted, shape in {"additive": (40, 16), "scaled": (30, 18), "constant": (35, 14)}.items():
        assert found[planted] == pytest.approx(shape, abs=2)
    assert "Top biclusters" in (tmp_path / "demo.html").read_text(encoding="utf-8")
    assert db["demo"].info["source"].endswith(TABLE)


def test_the_study_replaces_only_an_earlier_demo(either_db, store):
    study = synthetic_study()
    study = study._replace(values=study.values.head(5))
    for _ in range(2):
        assert store_study(either_db, study, "demo_twice").shape == (5, 60)
    mine = store([[1, 2]], on=either_db)
    with pytest.raises(pgomics.AlreadyExists):
        store_study(either_db, study, mine.name)
    assert mine.shape == (1, 2)


def test_a_file_too_small_for_some_analyses(run, tmp_path):
    (tmp_path / "my small.file.csv").write_text("gene,a,b,c\nx,1,2,ND\n")
    assert "Left out: " in run("demo 'my small.file.csv' --missing ND").out
    assert (tmp_path / "demo_my_small.html").is_file()
    run("demo 'my small.file.csv' --missing ND --name 'demo_my small'", 5)
