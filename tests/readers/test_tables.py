"""TSV and CSV, as people, R and spreadsheets write them."""

import numpy as np
import pandas as pd
import pytest

from pgomics.errors import InvalidArgument, InvalidData
from tests.readers.support import NAN, read, tabs

GENES, SAMPLES = ["TP53", "nan", "007"], ["a", "01005", "c"]
VALUES = [[1.5, -2, 30], [0.25, NAN, 6], [7, 8, 9e-3]]
CLEAN = "gene,a,01005,c\nTP53,1.5,-2,30\nnan,0.25,,6\n007,7,8,9e-3\n"
BODY = CLEAN.partition("\n")[2]
R_BODY = '"TP53" 1.5 -2 30\n"nan" 0.25 NA 6\n"007" 7 8 0.009\n'

SAME_TABLE = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("0.25", '"0,25"'),
    "byte-order mark": "\ufeff" + CLEAN.replace("gene", '"gene"'),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,,\n  \n"),
    "title": "Liver, second run\n\n" + CLEAN,
    "padded title": "Liver study,,,\nExported,2020,,\n,,,\n" + CLEAN,
    "comments": "# a, b, c, d\n# more\n" + CLEAN,
    "commented header": "#" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "trailing separators below the header": "gene,a,01005,c\n" + BODY.replace("\n", ",\n"),
    "trailing separator in the header": "gene,a,01005,c,\n" + BODY,
    "empty first column": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "spaces around cells": CLEAN.replace(",", " , "),
    "all quoted": "".join('"' + line.replace(",", '", "') + '"\n' for line in CLEAN.splitlines()),
    "write.csv": CLEAN.replace("gene", '""'),
    "write.table": '"a" "01005" "c"\n' + R_BODY,
    "write.table, decimal commas": '"a" "01005" "c"\n' + R_BODY.replace(".", ","),
    "write.table, tabs": tabs("a|01005|c\n") + BODY.replace(",", "\t"),
    "row numbers": "".join(f"{n or ''},{row}\n" for n, row in enumerate(CLEAN.splitlines())),
    "aligned": "gene    a  01005  c\nTP53  1.5     -2 30\nnan  0.25     NA  6\n007     7 8 .009\n",
    "group row": "group,x,x,y\n" + CLEAN,
    "units row": "gene,a,01005,c\n,-,-,-\n" + BODY,
    "total row": CLEAN + "Total,8.75,6,36.009\n",
    "mean row": CLEAN + "Average,2.917,3,12.003\n",
    "unnamed total row": CLEAN + ",8.75,6,36.009\n",
    "rows below": CLEAN + "Sum,8.75,6,36.009\nMean,2.92,3,12\n,,,\nSource: our lab,,,\n",
    "typographic minus": CLEAN.replace("-2", "−2"),
}


@pytest.mark.parametrize("text", SAME_TABLE.values(), ids=SAME_TABLE)
def test_spellings_of_one_table(write, text):
    read(write(text)).assert_equals(GENES, SAMPLES, VALUES)


def test_clean_table_has_nothing_to_report(write):
    loaded = read(write(CLEAN))
    assert (loaded.notes, loaded.gene_annotations) == ("", {})


@pytest.mark.parametrize("token", ["NA", "n/a", "NaN", "null", "NULL", "None", ".", "-", "?"])
def test_missing_values(write, token):
    read(write(CLEAN.replace(",,", f",{token},"))).assert_equals(GENES, SAMPLES, VALUES)


def test_stated_missing_values_match_as_text_or_as_numbers(write):
    path = write("gene,a,b\nx,-1,ND\ny,-1.0,2\n-1,-Inf,3\n")
    loaded = read(path, missing=("-1", "ND", "-inf"))
    loaded.assert_equals(["x", "y", "-1"], "ab", [[NAN, NAN], [NAN, 2], [NAN, 3]])


def test_spreadsheet_errors_are_missing_and_counted(write, small_blocks):
    rows = [f"g{n},#N/A,{n},{'#DIV/0!' if n % 2 else '#N/A'},1\n" for n in range(2000)]
    loaded = read(write("gene,description,a,b,c\n" + "".join(rows)))
    assert np.isnan(loaded.values).sum(axis=0).tolist() == [0, 2000, 0]
    assert "2,000 spreadsheet error values" in loaded.notes
    assert '#N/A at line 2, column 4 ("b")' in loaded.notes


@pytest.mark.parametrize("line", [3, 1500])
@pytest.mark.parametrize(
    ("row", "message", "hint"),
    [
        ("x,1.5,high", r'"high" at line {}, column 3 \("b"\).* not a number', "missing='high'"),
        ("x,1_000,2", "line {}, column 2", "missing="),
        ("x,1e999,2", "line {}, column 2.* infinite", "missing="),
        ('x,"1,234",2', "line {}, column 2.* ambiguous", "decimal="),
        ("x,1", "line {} of .* 2 fields where the table has 3", "header_line="),
        ("x,1,2,3", "line {} of .* 4 fields where the table has 3", "header_line="),
        ('"x,1,2', "line {} of .* quote", ""),
        ("x\0,1,2", "line {} of .* NUL", ""),
    ],
)
def test_faults_name_their_line(write, small_blocks, line, row, message, hint):
    rows = ["gene,a,b", *(f"g{n},0.5,{n}" for n in range(2000))]
    rows[line - 1] = row
    with pytest.raises(InvalidData, match=message.format(line)) as error:
        read(write("\n".join(rows)))
    assert hint in (error.value.hint or "")


def test_stray_quotes_do_not_swallow_genes(write, small_blocks):
    rows = [f"g{n}|text|{n}" for n in range(500)]
    rows[300], rows[302] = 'g300|"open|1', 'g302|a "word|2'
    with pytest.raises(InvalidData, match="line 302"):
        read(write(tabs("\n".join(["gene|note|a", *rows]))))


def test_thousands_need_the_decimal_option(write):
    path = write(tabs("gene|a|b\nx|1,234|12\ny|5|23,456\n"))
    with pytest.raises(InvalidData, match=r"line 2, column 2.*ambiguous"):
        read(path)
    assert read(path, decimal=".").values.tolist() == [[1234, 12], [5, 23456]]
    assert read(path, decimal=",").values.tolist() == [[1.234, 12], [5, 23.456]]
    with pytest.raises(InvalidData, match="ambiguous"):
        read(write("gene;a;b\nx;1.234;12\n"))
    assert read(write("gene;a;b\nx;1.234,5;1 000\ny;0,5;2\n")).values[0].tolist() == [1234.5, 1000]


def test_other_encodings_are_stated(write):
    for encoding in ("utf-16", "cp1252"):
        path = write("gene,é\nµ,1\n".encode(encoding))
        with pytest.raises(InvalidData, match=f"encoding='{encoding}'"):
            read(path)
        read(path, encoding=encoding).assert_equals("µ", "é", [[1]])


@pytest.mark.parametrize("separator", "\t,; ")
def test_agrees_with_pandas_across_chunks(write, small_blocks, separator):
    rng = np.random.default_rng(1)
    values = np.where(rng.random((1500, 4)) < 0.1, NAN, rng.normal(size=(1500, 4)))
    odd = ["a,b", "a;b", 'say "x"', "two\nlines", "é", "a b", "NA"]
    genes = [f"{odd[n // 100 % 7]}{n}" if n % 100 == 99 else f"g{n}" for n in range(1500)]
    text = pd.DataFrame(values, genes, list("abcd")).to_csv(
        sep=separator, na_rep="NA", decimal="," if separator == ";" else ".", index_label="gene"
    )
    read(write(text)).assert_equals(genes, "abcd", values)


def test_numeric_properties_are_not_samples(write):
    loaded = read(
        write(
            "GeneID,Entrez_Gene_Id,Chr,Start,gene length,Symbol,a,b,log2FoldChange\n"
            "11,5,1,1e+05,10.5,A,1,2,0.1\n12,6,X,200,20,B,3,4,0.2\n"
        )
    )
    loaded.assert_equals(["11", "12"], "ab", [[1, 2], [3, 4]])
    assert loaded.gene_annotations["Chr"] == ["1", "X"]
    assert loaded.gene_annotations["symbol"] == ["A", "B"]
    assert read(write("gene,Start,GC,Pos\nx,0.5,1,2\n")).samples == ["Start", "GC", "Pos"]


def test_options_choose_columns(write):
    path = write("n,gene,Length,score,a\n9,x,1,2,3\n8,y,4,5,6\n")
    read(path, annotation_columns=("score", "1"), gene_column="gene").assert_equals(
        "xy", "a", [[3], [6]]
    )
    assert read(path, data_columns=("a", "Length")).samples == ["a", "Length"]
    with pytest.raises(InvalidArgument, match='no column "scor"'):
        read(path, annotation_columns=("scor",))


def test_a_row_of_numbers_may_be_the_header(write):
    assert read(write("gene,0,10\nx,1,2\n")).samples == ["0", "10"]
    path = write("foo,0,10\nx,1,2\ny,3,4\n", "run.csv")
    with pytest.raises(InvalidData, match=r"(?s)line 1, column 2.*header_line=1"):
        read(path)
    read(path, header_line=1).assert_equals("xy", ["0", "10"], [[1, 2], [3, 4]])
    assert read(path, header_line=0).samples == ["run_1", "run_2"]


def test_rows_of_words_annotate_samples(write):
    loaded = read(write("gene,a,b\nclass,ALL,ALL\nx,1,2\ny,3,4\nz,5,6\n"))
    assert (loaded.genes, loaded.sample_annotations) == (list("xyz"), {"class": ["ALL", "ALL"]})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("gene,a,b\n", "no data"),
        ("gene,a\nx,\ny,NA\n", "no values|no column"),
        ("gene,kind\nx,up\ny,down\n", "no column of measurements"),
        ("s1,s2\n5,1\n7,2\n", "where a name is expected"),
        ("gene,a,b\nx,1,2,3\ny,4,5,6\n", "4 fields where the table has 3"),
        ("gene,a,b,c,d,e\nx,1,2\ny,4,5\n", "3 fields where the table has 6"),
        ("<!DOCTYPE html>\n<p>Not found", "web page"),
    ],
)
def test_tables_without_a_matrix(write, text, message):
    with pytest.raises(InvalidData, match=message):
        read(write(text))


def test_repeated_and_empty_names_are_kept_and_reported(write):
    loaded = read(write("gene,a,a\nx,1,2\nx__2,3,4\nx,5,6\n,7,8\n"))
    assert (loaded.genes, loaded.samples) == (["x", "x__2", "x__3", "unnamed"], ["a", "a__2"])
    assert loaded.gene_annotations["original_name"] == [None, None, "x", None]
    for report in ("1 repeated gene name", "1 repeated sample name", "1 gene without a name"):
        assert report in loaded.notes


@pytest.mark.parametrize(
    "name", ["2-Sep", "Mar-01", "2020-03-01", "01.09.2021", "44076", "2.31E+19"]
)
def test_dates_are_reported_and_kept(write, name):
    loaded = read(write(f"gene,a\nSEPT2,1\n{name},2\nMARCH1,3\nDEC1,4\n"))
    assert loaded.genes[1] == name
    assert "1 gene name may have been turned into dates" in loaded.notes


def test_samples_in_rows(write, small_blocks):
    values = np.random.default_rng(2).normal(size=(60, 90))
    frame = pd.DataFrame(values, columns=[f"YAL{n:03}C" for n in range(90)])
    frame.insert(0, "minutes", list(range(30)) * 2)
    frame.insert(0, "strain", ["wt"] * 30 + ["ko"] * 30)
    loaded = read(write(frame.to_csv(index=False)))
    names = frame.strain + "_" + frame.minutes.astype(str)
    loaded.assert_equals(frame.columns[2:], names, values.T)
    assert loaded.sample_annotations["strain"] == frame.strain.tolist()


def test_orientation_in_doubt_is_asked_for(write):
    assert read(write("sample,TCGA-01,TCGA-02\nx,1,2\n")).genes == ["x"]
    path = write("sample,p,q\nx,1,2\ny,3,4\nz,5,6\n")
    with pytest.raises(InvalidData, match="layout='samples_in_rows'"):
        read(path)
    read(path, layout="samples_in_rows").assert_equals("pq", "xyz", [[1, 3, 5], [2, 4, 6]])


@pytest.mark.parametrize("order", ["gene", "sample", "value"])
def test_long_table_in_any_order(write, small_blocks, order):
    rng = np.random.default_rng(3)
    rows = [
        (f"s{s}", f"g{g}", f"S{g}", "ab"[s % 2], rng.normal()) for g in range(300) for s in range(5)
    ]
    frame = pd.DataFrame(rows, columns=["sample", "gene", "symbol", "group", "value"])
    frame = frame.sample(frac=0.9, random_state=0).sort_values(order)
    loaded = read(write(frame.to_csv(index=False)))
    wide = frame.pivot_table("value", "gene", "sample").loc[
        frame.gene.unique(), frame["sample"].unique()
    ]
    loaded.assert_equals(wide.index, wide.columns, wide)
    assert loaded.gene_annotations["symbol"] == [gene.replace("g", "S") for gene in wide.index]
    assert loaded.sample_annotations == {"group": ["ab"[int(s[1]) % 2] for s in wide.columns]}


def test_long_table_with_repeated_and_absent_cells(write):
    path = write("gene,sample,count\nx,a,1\nx,a,5\ny,b,NA\ny,b,NA\n")
    with pytest.raises(InvalidData, match='2 values for gene "x" in sample "a"'):
        read(path)
    read(path, duplicates="mean").assert_equals("xy", "ab", [[3, NAN], [NAN, NAN]])
    read(path, duplicates="sum", absent="zero").assert_equals("xy", "ab", [[6, 0], [0, NAN]])


def test_long_table_with_several_measures(write):
    path = write("gene,sample,tpm,count\nx,a,1,2\nx,b,3,4\n")
    with pytest.raises(InvalidArgument, match="value_column="):
        read(path)
    assert read(path, value_column="count").values.tolist() == [[2, 4]]


@pytest.mark.parametrize(
    ("row", "is_reported"), [("-999,8", True), ("-1,300", True), ("-1,1", False), ("-99,-3", False)]
)
def test_a_lone_negative_value_is_reported_and_kept(write, row, is_reported):
    loaded = read(write(f"gene,a,b\nx,0,1\ny,{row}\nz,{row}\n"))
    assert loaded.values[1, 0] < 0
    assert (f"missing={row.split(',')[0]}" in loaded.notes) == is_reported


@pytest.mark.parametrize(("total", "samples"), [(7, ["a", "b"]), (9, ["Total", "a", "b"])])
def test_a_sum_or_mean_of_the_samples_is_no_sample(write, total, samples):
    loaded = read(write(f"gene,Total,a,b,mean\nx,3,1,2,1.5\ny,{total},3,4,3.5\nz,5,5,,5\n"))
    assert loaded.samples == samples
    assert '"mean"' in loaded.notes


@pytest.mark.parametrize("n_genes", [3, 997, 998, 999, 1000])
def test_only_the_last_rows_close_a_table(write, n_genes):
    """The first block ends at the thousandth line."""
    rows = "".join(f"g{i},1,3\n" for i in range(n_genes))
    closing = f"Total,{n_genes},{3 * n_genes}\nMean,1,3\n* in two runs,,\n"
    assert len(read(write(f"gene,a,b\n{rows}{closing}")).genes) == n_genes
    assert len(read(write(f"gene,a,b\n{rows}{closing}last,1,2\n")).genes) == n_genes + 4


def test_last_rows_that_are_no_summary_are_genes(write):
    loaded = read(write("gene,a,b\nspot 1,1,3\nspot 2,2,5\nx,1,1\n,7,7\nMEAN,9,9\nspot 3,,\n"))
    assert loaded.genes == ["spot 1", "spot 2", "x", "unnamed", "MEAN", "spot 3"]


@pytest.mark.parametrize(
    "text",
    [
        "sample;dose;runs;ACTB;GAPDH;TP53\ns1;0,5;a,b;1,5;2;3\ns2;2;1,2;1;2;3\n",
        "gene;sample;value;dose;runs\nx;s1;1,5;0,5;a,b\ny;s1;2;0,5;a,b\nx;s2;1;2;1,2\ny;s2;3;2;1,2\n",
        tabs("#1.3\n1|2|0|2\nid|s1|s2\ndose|0,5|2\nruns|a,b|1,2\nx|1,5|2\n"),
    ],
)
def test_annotations_follow_the_decimal_mark(write, text):
    assert read(write(text)).sample_annotations == {"dose": ["0.5", "2"], "runs": ["a,b", "1,2"]}


def test_genes_are_named_after_their_coordinates(write):
    loaded = read(write(tabs("#chr|start|end|gene_id|a|b\nchr1|1|2|E1|1.5|2\nchr1|3|4|E2|3|4\n")))
    loaded.assert_equals(["E1", "E2"], ["a", "b"], [[1.5, 2], [3, 4]])
