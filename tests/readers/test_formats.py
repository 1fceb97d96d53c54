"""The formats of GEO, the Broad Institute, Cluster, read counters and 10x."""

import gzip
import io
import re
import tarfile

import numpy as np
import pytest
import scipy.io
import scipy.sparse

from pgomics.errors import InvalidData, NotFound
from tests.readers import examples
from tests.readers.support import NAN, read, tabs


def test_series_matrix(write):
    loaded = read(write(examples.SERIES_MATRIX))
    loaded.assert_equals(["1007_s_at", "0053"], ["GSM1", "GSM2"], [[1.5, NAN], [NAN, 4]])
    assert loaded.sample_annotations == {
        "title": ["liver, day 1", "liver, day 2"],
        "geo_accession": ["GSM1", "GSM2"],
        "source_name": ["liver", "liver"],
        "age": ["5", "7"],
        "sex": ["F", "M"],
        "time": ["10:30", None],
    }


def test_series_matrix_without_values_points_to_its_counts(write):
    lines = [line for line in examples.SERIES_MATRIX.split("\n") if line[1:3] not in ("10", "00")]
    path = write("\n".join(lines))
    with pytest.raises(InvalidData, match=r"supplementary counts \(\"GSE9_counts.csv.gz"):
        read(path)
    counts = write("gene,GSM2,GSM1\nx,1,2\n", "counts.csv")
    assert read(counts, sample_sheet=path).sample_annotations["sex"] == ["M", "F"]


@pytest.mark.parametrize(
    ("text", "edit"),
    [
        (examples.SERIES_MATRIX, lambda text: re.sub(r"(?m)^!\w+", r'"\g<0>"', text)),
        (examples.SERIES_MATRIX, "Study 9, final\n\n".__add__),
        (examples.GDS, "Study 9, final\n".__add__),
        (tabs("#1.3\n1|2|0|1\nid|s1|s2\ndose|5|2\nx|1.5|2\n"), "Study 9\n".__add__),
        (examples.CDT, lambda text: re.sub(r"[GE]WEIGHT|[GA]ID", lambda m: m[0].lower(), text)),
    ],
    ids=["quoted", "titled series", "titled GDS", "titled GCT", "lower-case CDT"],
)
def test_a_format_is_known_after_editing(write, text, edit):
    clean = read(write(text))
    read(write(edit(text))).assert_equals(clean.genes, clean.samples, clean.values)


def test_series_of_very_many_samples(write):
    listed = '!Series_sample_id\t"' + "GSM1000000 " * 20_000 + '"\n'
    assert read(write(listed + examples.SERIES_MATRIX)).samples == ["GSM1", "GSM2"]


def test_gds_with_the_annotations_of_its_full_form(write):
    loaded = read(write(examples.GDS))
    loaded.assert_equals(["p1", "p2"], ["GSM1", "GSM2"], [[1, NAN], [3, 4]])
    assert loaded.sample_annotations == {
        "title": ["one", "two"],
        "source_name": ["lung", "skin"],
        "disease state": ["ill", "well"],
    }
    assert loaded.gene_annotations["Gene title"] == ['"odd', None]
    assert loaded.gene_annotations["symbol"] == ["DDR1", None]


def test_family_matches_probes_by_name(write):
    loaded = read(write(examples.FAMILY))
    loaded.assert_equals(["p1", "p2", "p3"], ["GSM1", "GSM2"], [[1, 4], [2, NAN], [NAN, 3]])
    assert loaded.gene_annotations["symbol"] == ["A", "C", None]
    assert loaded.sample_annotations["tissue"] == ["lung", "skin"]


def test_family_of_two_platforms(write):
    path = write("GPL2".join(examples.FAMILY.rsplit("GPL1", 1)))
    with pytest.raises(InvalidData, match="platform='GPL1'"):
        read(path)
    read(path, platform="GPL2").assert_equals(["p3", "p1"], ["GSM2"], [[3], [4]])


def test_long_geo_tables_stop_at_their_end_mark(write, small_blocks):
    rows = "".join(f"p{n}\t{n}\n" for n in range(3000))
    sample = "^SAMPLE = {}\n!sample_table_begin\nID_REF\tVALUE\n" + rows + "!Sample_table_end\n"
    loaded = read(write(sample.format("a") + sample.format("b")))
    np.testing.assert_array_equal(loaded.values.T, [np.arange(3000)] * 2)


@pytest.mark.parametrize("name", ["SERIES_MATRIX", "GDS", "FAMILY", "GCT_12", "GCT_13"])
def test_a_cut_at_any_line_is_refused(write, name):
    lines = getattr(examples, name).splitlines(keepends=True)
    for count in range(len(lines)):
        with pytest.raises(InvalidData):
            read(write("".join(lines[:count])))


def test_gct(write):
    loaded = read(write(examples.GCT_12))
    loaded.assert_equals(["ENSG1", "ENSG2"], ["Length", "2"], [[1, NAN], [3, 4]])
    assert loaded.gene_annotations["symbol"] == ["TP53", None]
    loaded = read(write(examples.GCT_13))
    loaded.assert_equals(["5", "-6"], "ab", [[1, -666], [3, 4]])
    assert loaded.gene_annotations == {"weight": ["0.5", None]}
    assert loaded.sample_annotations == {"dose": ["10", None]}


def test_gct_with_a_wrong_number_of_samples(write):
    with pytest.raises(InvalidData, match="names 2 samples where line 2 declares 3"):
        read(write(examples.GCT_12.replace("2\t2", "2\t3", 1)))


@pytest.mark.parametrize(
    "text",
    [
        examples.CDT,
        tabs(
            "UID|NAME|GWEIGHT|GORDER|0|7\nEWEIGHT||||1|1\nEORDER||||2|1\nx|X|1|1|1|\ny||1|2|3|4\n"
        ),
        tabs("YORF|NAME|0|7\nEWEIGHT||1|1\nx|1|1|\ny|2|3|4\n"),
        tabs("GID|U|NAME|GWEIGHT|0|7\nAID||||ARRY0X|ARRY1X\nGENE1X|x||1|1|\nGENE0X|y||1|3|4\n"),
    ],
)
def test_pcl_and_cdt(write, text):
    read(write(text)).assert_equals("xy", "07", [[1, NAN], [3, 4]])


def test_htseq_with_several_samples_and_no_header(write):
    rows = "ENSG1|A|1|2\nENSG2|B|3|4\n__no_feature||5|6\n__ambiguous||0|0\n"
    loaded = read(write(tabs(rows), "run.txt"))
    loaded.assert_equals(["ENSG1", "ENSG2"], ["run_1", "run_2"], [[1, 2], [3, 4]])
    assert loaded.gene_annotations["symbol"] == ["A", "B"]
    assert "11 reads" in loaded.notes
    assert read(write(tabs("||a.bam|b.bam\n" + rows))).samples == ["a.bam", "b.bam"]


def test_several_htseq_files(write, tmp_path):
    paths = [
        write(gzip.compress(b"x\t1\ny\t2\n__no_feature\t9\n"), "in/a.counts.txt.gz"),
        write("y\t4\nx\t3\n__no_feature\t9\n", "in/b.1.txt"),
    ]
    with tarfile.open(tmp_path / "RAW.tar", "w") as archive:
        for path in paths:
            archive.add(path, f"../{path.name}")
    for source in (paths, tmp_path / "in", str(tmp_path / "in/*.txt*"), tmp_path / "RAW.tar"):
        read(source).assert_equals("xy", ["a", "b.1"], [[1, 3], [2, 4]])
    with pytest.raises(InvalidData, match="cannot be read"):
        read(write((tmp_path / "RAW.tar").read_bytes()[:2048], "cut.tar"))


def test_files_with_other_genes(write):
    paths = [write("x\t1\ny\t2\n", "a.txt"), write("x\t3\n", "b.txt")]
    with pytest.raises(InvalidData, match=r'"b\.txt" lacks gene "y"'):
        read(paths)
    assert read(paths, absent="zero").values.tolist() == [[1, 3], [2, 0]]


def test_several_featurecounts_files(write, tmp_path):
    for name in "ab":
        write(examples.FEATURECOUNTS.replace("x.bam", f"run/{name}.bam"), f"in/{name}.txt")
        write("Status\tx\nAssigned\t5\n", f"in/{name}.txt.summary")
    sheet = write("sample,group\nb,ko\na,wt\n", "sheet.csv")
    loaded = read(tmp_path / "in", sample_sheet=sheet)
    loaded.assert_equals("xy", ["run/a.bam", "run/b.bam"], [[5, 5], [6, 6]])
    assert loaded.gene_annotations["Start"] == ["10;30", "7"]
    assert loaded.sample_annotations["group"] == ["wt", "ko"]


def test_one_measure_of_each_quantification(write):
    text = tabs("Name|Length|EffectiveLength|TPM|NumReads\nx|9|8.5|1.5|3\n")
    paths = [write(text, f"{name}/quant.sf") for name in "ab"]
    with pytest.raises(InvalidData, match="value_column="):
        read(paths)
    read(paths, value_column="NumReads").assert_equals("x", "ab", [[3, 3]])


@pytest.mark.parametrize(("prefix", "features"), [("", "features"), ("GSM1_", "genes")])
def test_tenx_agrees_with_scipy(write, small_blocks, prefix, features):
    counts = scipy.sparse.random(200, 30, density=0.3, random_state=0)
    scipy.io.mmwrite(text := io.BytesIO(), counts)
    path = write(gzip.compress(text.getvalue()), f"{prefix}matrix.mtx.gz")
    genes, barcodes = [f"E{n}" for n in range(200)], [f"AC-{n}" for n in range(30)]
    write("".join(f"{gene}\tS\n" for gene in genes), f"{prefix}{features}.tsv")
    with pytest.raises(NotFound, match="barcodes"):
        read(path)
    write("\n".join(barcodes), f"{prefix}barcodes.tsv")
    for source in (path, path.parent):
        loaded = read(source)
        loaded.assert_equals(
            genes, barcodes, scipy.io.mmread(io.BytesIO(text.getvalue())).toarray()
        )
    assert loaded.gene_annotations == {"symbol": ["S"] * 200}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("2 2 7\n", "", "1 entries where it declares 2"),
        ("2 2 7", "3 2 7", "entry 2 .* outside"),
        ("2 2 7", "2 0 7", "entry 2 .* outside"),
        ("2 2 2", "2 3 2", "2 lines where its matrix declares 3"),
        ("general", "symmetric", "general coordinate"),
    ],
)
def test_damaged_tenx(write, old, new, message):
    write("x\ny\n", "genes.tsv")
    write("a\nb\n", "barcodes.tsv")
    with pytest.raises(InvalidData, match=message):
        read(write(examples.MATRIX_MARKET.replace(old, new), "matrix.mtx"))
