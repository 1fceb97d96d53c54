import base64
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import pgomics
from pgomics.client.survey import surveying

SCRIPT = "<script>alert('1')</script>"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def findings(ds, prepare=True):
    with surveying(ds, None, None) as survey:
        found = survey.overview(prepare=prepare)
        survey.search()
    return found


@pytest.fixture(scope="module")
def counts():
    """Two groups differ in 60 genes; depth varies fourfold, and five genes dwarf the others."""
    rng = np.random.default_rng(0)
    means = np.exp(rng.normal(4, 1, (200, 1))) * np.ones(12)
    means[:60, :6] *= 4
    means[60:65] *= 3000
    means[-20:] = 0.1
    return rng.poisson(means * np.tile([1, 2, 4], 4) * rng.lognormal(0, 0.1, means.shape))


def test_names_stay_text_in_a_page_that_stands_alone(db, store, counts, tmp_path):
    genes = [f"{SCRIPT}{i}" for i in range(200)]
    ds = store(counts, genes, [f"=1+{i}" for i in range(12)], name=SCRIPT)
    groups = pd.DataFrame({SCRIPT: [SCRIPT] * 6 + ["$x^$"] * 6}, ds.samples()["sample"])
    ds.annotate_samples(groups)
    db.create_collection("reported", {SCRIPT: genes[:60]})
    report = ds.report(tmp_path / "page.html", collection="reported")
    page = Page((tmp_path / "page.html").read_text(encoding="utf-8"))
    assert "script" not in page.tags
    assert "=1+11" in page.text
    assert report.findings.color.name == SCRIPT
    assert Page(report._repr_html_()).tags == {"iframe"}
    pictures = [link for link in page.links if not link.startswith("#")]
    assert len(pictures) >= 12
    drawn = set()
    for picture in pictures:
        svg = base64.b64decode(picture.removeprefix("data:image/svg+xml;base64,"), validate=True)
        elements = list(ElementTree.fromstring(svg).iter())
        assert not [element for element in elements if element.tag.endswith("script")]
        drawn |= {element.text for element in elements}
    assert {SCRIPT, "$x^$", "=1+11"} <= drawn


def test_counts_are_prepared_and_the_sql_repeats_the_findings(either_db, store, counts):
    ds = store(counts, on=either_db)
    before = len(either_db.datasets()), len(either_db.models())
    found = findings(ds)
    assert (len(either_db.datasets()), len(either_db.models())) == before
    assert "raw counts" in found.data.notes[0]
    assert "180 of 200 genes" in found.data.notes[0]
    first = found.pca.tables["scores"].query("component == 1")["score"].to_numpy()
    assert abs(np.corrcoef(first, np.arange(12) < 6)[0, 1]) > 0.99
    if either_db._session.plpython:
        parts = (found.data, found.samples, found.pca, found.pairs, found.biclusters)
        rows = [[either_db.sql(statement) for statement in part.statements] for part in parts]
        pd.testing.assert_frame_equal(rows[2][0], found.pca.tables["variance"])
        np.testing.assert_allclose(rows[3][0]["r"], found.pairs.tables["strongest"]["r"])
        assert list(rows[4][0]["genes"]) == list(found.biclusters.tables["found"]["genes"])


def test_only_unlogged_values_are_logged(store, counts):
    def preparation(values, **options):
        return " ".join(findings(store(values[50:110]), **options).data.statements[2:])

    assert preparation(counts + 0.5).endswith("transform => 'log2');")
    assert preparation(np.round(50 * np.log1p(counts))) == ""
    assert preparation(counts, prepare=False) == ""


@pytest.mark.parametrize(
    "values", [[[1]], [[0, 0, 0]] * 3, [[1.5, 2, np.nan], [3, 1, np.nan]]], ids=str
)
def test_a_matrix_too_small_for_an_analysis_still_gets_a_page(store, values):
    assert "Left out" in Page(store(values).report().html).text


def test_a_reader_of_a_shared_dataset_gets_the_report(analyst, store, counts):
    reader, owner = analyst(), analyst()
    ds = store(counts[50:110], on=owner)
    owner.grant_dataset(ds.name, reader.role)
    found = findings(reader.dataset(ds.name))
    assert f"owner => '{owner.role}'" in found.data.statements[-1]
    assert len(found.pca.tables["variance"]) == 10


def test_a_read_only_server_gives_what_needs_no_storing(url, store, counts):
    name = store(np.log1p(counts[50:110])).name
    with pgomics.connect(url) as db:
        db.sql("SET default_transaction_read_only = on")
        found = findings(db[name])
    assert len(found.pairs.tables["strongest"]) == 15
    assert "read-only" in " ".join(found.pca.notes)
