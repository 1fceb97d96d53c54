"""Sample sheets and gene symbols."""

import pandas as pd
import pytest

from pgomics.errors import InvalidData
from tests.readers import examples
from tests.readers.support import read, tabs


@pytest.fixture
def matrix(write):
    return write("probe,01,02,03\np1,1,2,3\np2,4,5,6\np3,7,8,9\n", "matrix.csv")


@pytest.mark.parametrize(
    "text",
    [
        '"","sex","age"\n"02","F",NA\n"01","M",53\n"09","F",1\n',
        "sex;name;age\r\nF;02;\r\nM;01;53\r\n",
        tabs("sex|age\n02|F|NA\n01|M|53\n"),
        tabs("#Identifier|Sex|Age\n#STRING|STRING|NUMBER\nID|sex|age\n02|F\n01|M|53\n"),
        "Samples of the study\n\nid,sex,age\n02,F,\n01,M,53\n01,M,53\n",
    ],
)
def test_sample_sheet_is_matched_by_name(matrix, write, text):
    loaded = read(matrix, sample_sheet=write(text))
    assert loaded.sample_annotations == {"sex": ["M", "F", None], "age": ["53", None, None]}
    assert 'lacks 1 sample: "03"' in loaded.notes


@pytest.mark.parametrize(
    ("separator", "cells", "expected", "note"),
    [
        (";", ["0,5", "1\u00a0200"], ["0.5", "1200"], ""),
        ("\t", ["1.200,5", "−2,25"], ["1200.5", "-2.25"], ""),
        ("\t", ["#DIV/0!", "007"], [None, "007"], "1 spreadsheet error value"),
        ("\t", ["1,200", "7"], ["1,200", "7"], "line 2, column 2"),
        (";", ["1,2", "none of them"], ["1,2", "none of them"], ""),
    ],
)
def test_numbers_of_a_sample_sheet(write, separator, cells, expected, note):
    rows = zip(["sample", "a", "b"], ["dose", *cells], strict=True)
    sheet = write("".join(f"{separator.join(row)}\n" for row in rows), "sheet.txt")
    loaded = read(write("gene,a,b\nx,1,2\n"), sample_sheet=sheet)
    assert loaded.sample_annotations == {"dose": expected}
    assert note in loaded.notes if note else not loaded.notes


def test_sample_sheet_as_a_frame_or_a_workbook(matrix, tmp_path):
    frame = pd.DataFrame({"age": [3, None, 1]}, ["03", "02", "01"])
    frame.to_excel(tmp_path / "a.xlsx")
    frame.to_parquet(tmp_path / "a.parquet")
    for sheet in (frame, frame.age, tmp_path / "a.xlsx", tmp_path / "a.parquet"):
        assert read(matrix, sample_sheet=sheet).sample_annotations == {"age": ["1", None, "3"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [("id,sex\n1,F\n2,M\n", "names any sample"), ("id,sex\n01,F\n01,M\n", '"01" twice')],
)
def test_sample_sheet_that_does_not_fit(matrix, write, text, message):
    with pytest.raises(InvalidData, match=message):
        read(matrix, sample_sheet=write(text))


MAPPINGS = {
    "platform": examples.PLATFORM,
    "family": examples.FAMILY,
    "annot": examples.PLATFORM.replace("^PLATFORM = GPL1", "^Annotation").replace(" /// ", "///"),
    "full table": tabs("#ID = a, b\n#Gene Symbol = c\nID|Gene Symbol\np1|A /// B\np2|C\np3|---\n"),
    "assignments": tabs(
        "ID|gene_assignment\np1|N1 // A // x /// N2 // A // x /// N3 // B // y\n"
        "p2|N4 // C // z\np3|---\n"
    ),
    "a row for each pair": "hgnc_symbol,affy\nA,p1\nC,p2\nB,p1\n",
    "no header": "p2,C\np1,A /// B\n",
}


@pytest.mark.parametrize("text", MAPPINGS.values(), ids=MAPPINGS)
@pytest.mark.parametrize(("rule", "symbol"), [("first", "A"), ("drop", None), ("keep", "A /// B")])
def test_symbols(matrix, write, text, rule, symbol):
    loaded = read(matrix, symbols=write(text), multiple_symbols=rule)
    assert loaded.gene_annotations == {
        "symbol": [symbol, "C", None],
        "all_symbols": ["A /// B", "C", None],
    }


def test_symbols_from_a_dictionary_or_a_stated_column(matrix, write):
    assert read(matrix, symbols={"p2": "C"}).gene_annotations == {"symbol": [None, "C", None]}
    table = write("id,old,new\np1,X,Y\n")
    with pytest.raises(InvalidData, match="symbol_column="):
        read(matrix, symbols=table)
    assert read(matrix, symbols=table, symbol_column="new").gene_annotations["symbol"][0] == "Y"
