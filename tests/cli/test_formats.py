import csv
import io
import json
from xml.etree import ElementTree

import numpy as np
import openpyxl
import pandas as pd
import pytest

NAMES = ["=1+1", "@SUM(A1)", "<b>&amp;", 'a,"b"', "tab\there", "01005", "NA", "-2+3"]
GRAPHML = {"": "http://graphml.graphdrawing.org/xmlns"}


@pytest.fixture(scope="module")
def odd(store):
    values = np.random.default_rng(1).normal(size=(len(NAMES), 6))
    values[0, 0] = np.nan
    samples = ["+cmd", *"bcdef"]
    store(values, NAMES, samples, name="cli_odd")
    return pd.DataFrame(values, NAMES, samples)


def read_text(path, separator):
    exact = {"keep_default_na": False, "na_values": [""], "float_precision": "round_trip"}
    return pd.read_csv(path, sep=separator, dtype={"gene": str}, **exact)


@pytest.mark.parametrize(
    ("options", "read"),
    [
        ("m.tsv", lambda path: read_text(path, "\t")),
        ("m.tsv.gz", lambda path: read_text(path, "\t")),
        ("m.csv --no-spreadsheet", lambda path: read_text(path, ",")),
        ("m.json", lambda path: pd.DataFrame(json.loads(path.read_text()))),
        ("m.data --format parquet", pd.read_parquet),
    ],
)
def test_names_and_every_digit_come_back(run, odd, tmp_path, options, read):
    run(f"export cli_odd -o {options}")
    found = read(tmp_path / options.split()[0]).set_index("gene")
    pd.testing.assert_frame_equal(found, odd, check_names=False, check_exact=True)


def test_an_export_in_several_parts_is_whole(run, study, frame, monkeypatch):
    monkeypatch.setattr("pgomics.cli.data._EXPORTED_CELLS", 7 * 12)
    run("export cli_study -o all.parquet")
    assert pd.read_parquet("all.parquet").set_index("gene").equals(frame)
    genes = list(frame.index[::-2])
    run(f"export cli_study --genes {','.join(genes)} -o some.parquet")
    assert pd.read_parquet("some.parquet").set_index("gene").equals(frame.loc[genes])


def test_a_file_behind_a_link_is_replaced_whole_or_spared(run, study, tmp_path):
    file, link = tmp_path / "kept.tsv", tmp_path / "link.tsv"
    file.write_text("earlier")
    link.symlink_to(file)
    run("export cli_study -f graphml -o link.tsv", 2)
    assert file.read_text() == "earlier"
    run("export cli_study -o link.tsv")
    assert (link.is_symlink(), file.read_text()[:7]) == (True, "gene\ts0")


def test_an_export_loads_as_the_same_dataset(run, odd, db):
    run("export cli_odd --long -o cells.tsv")
    run("load cells.tsv --name cli_again")
    found = db["cli_again"].to_pandas().loc[odd.index, odd.columns]
    pd.testing.assert_frame_equal(found, odd, check_names=False, check_exact=True)


def test_formulas_stay_text_for_spreadsheets(run, odd):
    finished = run("export cli_odd -f csv")
    header, *rows = csv.reader(io.StringIO(finished.out))
    assert header[1] == "'+cmd"
    assert [row[0] for row in rows] == ["'=1+1", "'@SUM(A1)", *NAMES[2:-1], "'-2+3"]
    assert [float(row[2]) for row in rows] == list(odd["b"])
    assert "4 names" in finished.err
    run("export cli_odd -o m.xlsx")
    names = openpyxl.load_workbook("m.xlsx").active["A"][1:]
    assert [(cell.value, cell.data_type) for cell in names] == [(name, "s") for name in NAMES]


def test_a_network_has_each_pair_once(run, odd):
    r = odd.T.corr()
    best = r.abs().where(~np.eye(len(r), dtype=bool)).idxmax()
    expected = {frozenset(pair): r.loc[pair] for pair in best.items()}
    graph = ElementTree.fromstring(run("correlate cli_odd --top-k 1 -f graphml").out)
    key = graph.find("key[@attr.name='r'][@attr.type='double']", GRAPHML).get("id")
    assert sorted(data.text for data in graph.findall("graph/node/data", GRAPHML)) == sorted(NAMES)
    edges = graph.findall("graph/edge", GRAPHML)
    found = {
        frozenset([e.get("source"), e.get("target")]): float(
            e.findtext(f"data[@key='{key}']", namespaces=GRAPHML)
        )
        for e in edges
    }
    assert len(edges) == len(expected) < len(NAMES)
    assert found == pytest.approx(expected)
    listed = read_text(io.StringIO(run("neighbors cli_odd NA -k 2 -f edges").out), "\t")
    assert list(listed["source"]) == ["NA", "NA"]


def test_a_result_without_rows_keeps_its_columns(run, odd):
    none = "correlate cli_odd --min-abs-r 1"
    assert run(none).out == "a\tb\tr\tn\tp\n"
    assert json.loads(run(f"{none} -f json").out) == []
    run(f"{none} -o none.parquet")
    assert list(pd.read_parquet("none.parquet")) == ["a", "b", "r", "n", "p"]


def test_a_table_says_what_it_leaves_out_and_spells_control_characters(run):
    out = run(
        """sql "SELECT n, chr(27) || '[2J' AS t FROM generate_series(1, 250) n" -f table"""
    ).out
    assert "the first 100 of 250 rows" in out
    assert "\x1b" not in out


def test_a_failure_spares_the_file_that_was_there(run, store, tmp_path):
    ds = store([[1, 2]], ["bell\a"])
    (tmp_path / "m.xlsx").write_text("old")
    assert "Choose another format" in run(f"export {ds.name} -o m.xlsx", 4).err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_any_type_of_sql_is_written(run):
    query = """SELECT 9007199254740993 + nullif(n, 2) AS big, -1.5 AS number, 'a'::bytea AS bytes,
        md5('')::uuid AS id, '[{}]'::jsonb AS json, ARRAY['a,b', 'c'] AS list, '1 day'::interval
        FROM generate_series(1, 2) AS n"""
    first, second = csv.DictReader(io.StringIO(run(f'sql "{query}" -f csv').out))
    assert list(first.values())[:6] == [
        *("9007199254740994", "-1.5", r"\x61"),
        *("d41d8cd9-8f00-b204-e980-0998ecf8427e", "[{}]", '"a,b",c'),
    ]
    assert second["big"] == ""
    query = """SELECT '-inf'::float8 AS z, true AS is, ARRAY['é', NULL] AS list, NULL AS none"""
    expected = {"z": "-Infinity", "is": True, "list": ["é", None], "none": None}
    assert json.loads(run(f'sql "{query}" -f json').out) == [expected]
