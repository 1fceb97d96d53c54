import math

import numpy as np
import pandas as pd
import psycopg
import pytest

from pgomics.errors import InvalidArgument
from tests.ranked_biclusters.planted import match_score, plant


def test_the_rows_name_what_was_planted(either_db, store):
    values, truth = plant("shift_scale", (150, 50), (60, 20), 2, noise=0.02)
    found = store(values, on=either_db).bicluster(top=4)
    names = [([f"g{i}" for i in genes], [f"s{j}" for j in samples]) for genes, samples in truth]
    assert match_score(list(zip(found["genes"], found["samples"], strict=True)), names) == 1
    assert found["rank"].tolist() == [1, 2, 3, 4]
    assert found["pattern"][:2].tolist() == ["shift_scale"] * 2
    assert found["n_genes"].tolist() == [len(genes) for genes in found["genes"]]
    assert found["n_samples"].tolist() == [len(samples) for samples in found["samples"]]
    # p underflows, and the score still tells them apart.
    assert found["p"].tolist() == [0, 0, 1, 1]
    assert found["score"][0] > found["score"][1] > 324
    assert set() < set(found["anticorrelated"][0]) < set(found["genes"][0])


def test_the_score_is_minus_log10_p_and_a_notice_counts_the_significant(store, sql):
    dataset = store(plant("additive", (60, 20), (10, 8), 1, noise=0.1)[0])
    query = "SELECT pattern, p, score FROM omics.bicluster(%s, 'coherent_evolution', top => 3)"
    pattern, p, score = sql.execute(query, [dataset.name]).fetchone()
    assert pattern == "coherent_evolution"
    assert 0 < p < 1e-6
    assert score == pytest.approx(-math.log10(p))
    assert sql.notices == ["1 of the 3 biclusters have p < 0.05"]


def test_a_matrix_without_variation_has_no_biclusters(store, sql):
    dataset = store([[1, 1, 1], [2, 2, np.nan], [np.nan] * 3, [0, 0, 0]])
    assert not sql.execute("SELECT * FROM omics.bicluster(%s)", [dataset.name]).fetchall()
    assert sql.notices[-1] == "no bicluster was found"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pattern": "standardized"}, "pattern"),
        ({"top": 0}, "top"),
        ({"min_genes": 1}, "min_genes"),
        ({"min_samples": 5}, "has 4 samples"),
        ({"max_residue": -1}, "max_residue"),
        ({"max_overlap": 1.5}, "max_overlap"),
    ],
)
def test_bad_arguments_are_refused(store, options, message):
    with pytest.raises(InvalidArgument, match=message):
        store(np.eye(4)).bicluster(**options)


def test_a_search_meets_the_memory_limit_or_a_cancel_and_stores_nothing(store, sql):
    dataset = store(np.random.default_rng(0).normal(size=(5000, 100)))
    query = "SELECT * FROM omics.bicluster(%s, result => 'unfinished')"
    sql.execute("SET omics.memory_limit = '8MB'")
    with pytest.raises(psycopg.Error, match=r"biclustering .* needs \d+ MB"):
        sql.execute(query, [dataset.name])
    sql.execute("RESET omics.memory_limit; SET statement_timeout = '500ms'")
    with pytest.raises(psycopg.errors.QueryCanceled):
        sql.execute(query, [dataset.name])
    sql.execute("RESET statement_timeout")
    assert not sql.execute("SELECT FROM omics.bicluster_results WHERE name = 'unfinished'").rowcount


def test_the_least_memory_that_it_asks_for_gives_the_same_rows(store, sql):
    random = np.random.default_rng(0)
    factors = random.normal(size=(900, 3)) @ random.normal(size=(3, 60))
    dataset = store(0.4 * factors + random.normal(size=factors.shape))
    query = "SELECT * FROM omics.bicluster(%s, top => 5)"
    expected = sql.execute(query, [dataset.name]).fetchall()
    sql.execute("SET omics.memory_limit = '1MB'")
    with pytest.raises(psycopg.errors.ProgramLimitExceeded) as refusal:
        sql.execute(query, [dataset.name])
    sql.execute(refusal.value.diag.message_hint.partition(". ")[0])
    assert sql.execute(query, [dataset.name]).fetchall() == expected


def test_stress_biclusters_have_many_functions(db, shared):
    dataset = db.load(shared / "matrices/yeast_gasch_prelic.tsv", name="ranked_stress")
    db.load_gene_sets(shared / "gene_sets/yeast_go_slim.gmt", "ranked_slim")
    dataset.bicluster(result="ranked_stress")
    terms = db.enrich_biclusters("ranked_stress", "ranked_slim", min_size=5, max_size=500)
    assert terms["rank"].nunique() >= 90
    assert terms["gene_set"].nunique() >= 80


def test_a_leading_leukemia_bicluster_is_the_t_lineage(db, shared):
    dataset = db.load(shared / "matrices/leukemia_all.tsv.gz", name="ranked_leukemia")
    sheet = pd.read_csv(shared / "matrices/leukemia_all_samples.csv", dtype=str, index_col=0)
    t_cells = set(sheet.index[sheet["BT"].str.startswith("T")])
    assert min(len(t_cells ^ set(samples)) for samples in dataset.bicluster(top=10)["samples"]) <= 6
