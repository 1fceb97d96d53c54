"""Compression, limits, and damaged files of every kind."""

import bz2
import gzip
import io
import lzma
import os
import threading
import tracemalloc
import zipfile
from functools import cache

import anndata
import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pgomics.errors import InvalidArgument, InvalidData, LimitExceeded, NotFound, PgomicsError
from pgomics.readers import arrays, limits
from pgomics.readers.options import ReadOptions
from pgomics.readers.stream import open_source
from tests.readers import examples
from tests.readers.support import read

TABLE = ("gene,a,b\n" + "".join(f"g{n},{n},0.5\n" for n in range(3000))).encode()
fuzz = settings(
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("PGOMICS_FUZZ_EXAMPLES", "60")),
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)


def zipped(content):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("folder/table.csv", content)
    return packed.getvalue()


def zstd(content):
    return pa.compress(content, "zstd", asbytes=True)


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress, zstd, zipped])
def test_compressed_files_whole_and_cut(write, compress):
    packed = compress(TABLE)
    assert read(write(packed)).values[:, 0].tolist() == list(range(3000))
    for size in (len(packed) // 2, len(packed) - 2):
        with pytest.raises(InvalidData, match="cannot be read"):
            read(write(packed[:size]))


@pytest.mark.parametrize("compress", [gzip.compress, zipped])
def test_decompression_bomb(write, monkeypatch, compress):
    monkeypatch.setattr(limits, "FREE_EXPANSION_BYTES", 1 << 20)
    with pytest.raises(LimitExceeded, match="unpacks to more"):
        read(write(compress(TABLE[:30] + b"1" * (4 << 20))))


@pytest.mark.parametrize(
    "text",
    [
        "#1.2\n99999999999\t1\nName\tDescription\ta\nx\ty\t1\n",
        examples.MATRIX_MARKET.replace("2 2 2", "40000 900000 2"),
        "x" * (limits.MAX_LINE_LENGTH + (1 << 17)),
        "gene,a\n" + "\n" * 2000 + "x,1\n",
    ],
    ids=["declared rows", "declared cells", "endless line", "empty lines"],
)
def test_limits(write, monkeypatch, text):
    monkeypatch.setattr(limits, "MAX_IDLE_LINES", 1000)
    with pytest.raises(LimitExceeded):
        read(write(text))


def test_a_file_past_the_size_limit_is_not_read(write):
    os.truncate(path := write(TABLE), limits.MAX_FILE_BYTES + 1)  # It takes no room on disk.
    with pytest.raises(LimitExceeded, match="bytes"):
        read(path)


def test_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[TABLE], daemon=True).start()
    assert len(read(pipe).genes) == 3000


def test_wrong_sources_and_options(write):
    path = write(TABLE, "liver.csv")
    with pytest.raises(NotFound, match=r'"liver\.csv"'):
        read(path.with_name("livr.csv"))
    for source in (None, 5, [], {"a": 1}):
        with pytest.raises(InvalidArgument, match="cannot load"):
            read(source)
    for option in ("layout", "separator", "decimal", "encoding", "header_line", "absent"):
        with pytest.raises(InvalidArgument, match=option):
            read(path, **{option: "zip"})


@pytest.mark.parametrize("layout", ["genes_in_rows", "samples_in_rows"])
def test_memory_does_not_follow_the_file(write, layout):
    def peak(n_rows):
        header = ",".join(f"c{n}" for n in range(201))
        path = write("\n".join([header, *(f"r{n}" + ",1.25" * 200 for n in range(n_rows))]))
        n_cells = in_arrow = 0
        tracemalloc.start()
        with open_source(path, ReadOptions(layout=layout)) as matrix:
            for _, block in matrix.blocks():
                n_cells += block.size
                in_arrow = max(in_arrow, pa.total_allocated_bytes())
        in_python = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert n_cells == 200 * n_rows
        return in_python + in_arrow

    assert peak(60_000) < 60_000 * 200 * 8 / 2


def test_leaving_early_stops_the_reading_thread(write, small_blocks):
    with open_source(write(TABLE), ReadOptions()) as matrix:
        next(matrix.blocks())
    assert not [thread for thread in threading.enumerate() if "reader" in thread.name]


@cache
def binary_example(kind):
    frame = pd.DataFrame(np.eye(3), list("xyz"), list("abc"))
    content = io.BytesIO()
    if kind == "h5ad":
        with h5py.File(content, "w") as file:
            anndata.io.write_elem(file, "/", anndata.AnnData(frame))
    else:
        getattr(frame, f"to_{kind}")(content)
    return content.getvalue()


def assert_loads_or_is_refused(path, **options):
    try:
        loaded = read(path, **options)
    except PgomicsError:
        return
    assert loaded.values.shape == (len(set(loaded.genes)), len(set(loaded.samples)))
    assert all(loaded.genes + loaded.samples)
    assert not np.isinf(loaded.values).any()
    assert {len(column) for column in loaded.gene_annotations.values()} <= {len(loaded.genes)}
    assert {len(column) for column in loaded.sample_annotations.values()} <= {len(loaded.samples)}


PIECES = st.sampled_from(
    [
        *'\t\n\r,;" #!^=-.01²é\0',
        *("", "NA", "1e308", "1,234", "99999999999999999999", "gene", "sample", "value", "Total"),
        *("EWEIGHT", "GID", "GWEIGHT", "__no_feature", "sep=", "#1.3", "x\t1\n", "symbol"),
    ]
)
EDITS = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 30), PIECES), min_size=1, max_size=4)
OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        "layout": st.sampled_from(["genes_in_rows", "samples_in_rows", "long"]),
        "header_line": st.integers(0, 3),
        "gene_column": st.sampled_from("123"),
        "value_column": st.sampled_from("123"),
        "annotation_columns": st.tuples(st.sampled_from("123")),
    },
)


@pytest.mark.parametrize("name", [name for name in vars(examples) if name.isupper()])
@fuzz
@given(edits=EDITS)
def test_edited_text_loads_or_is_refused(write, name, edits):
    text = getattr(examples, name)
    for share, length, piece in edits:
        start = int(share * len(text))
        text = text[:start] + piece + text[start + length :]
    write("x\ny\n", "genes.tsv")
    write("a\nb\n", "barcodes.tsv")
    path = write(text)
    assert_loads_or_is_refused(path)
    matrix = write("gene,GSM1\np1,1\n", "matrix.csv")
    assert_loads_or_is_refused(matrix, sample_sheet=path)
    assert_loads_or_is_refused(matrix, symbols=path)


@pytest.mark.parametrize("separator", "\t,; ")
@fuzz
@given(rows=st.lists(st.lists(PIECES, min_size=1, max_size=4), max_size=6), options=OPTIONS)
def test_any_table_loads_or_is_refused(write, separator, rows, options):
    path = write("\n".join(separator.join(row) for row in rows))
    assert_loads_or_is_refused(path)
    assert_loads_or_is_refused(path, **options)
    assert_loads_or_is_refused([path, path])


PATCHES = st.tuples(st.floats(0, 1), st.binary(min_size=1, max_size=4))


def patched(content, share, patch):
    start = int(share * len(content))
    return content[:start] + patch + content[start + len(patch) :]


@pytest.mark.parametrize("kind", ["excel", "parquet"])
@fuzz
@given(PATCHES)
def test_damaged_binary_loads_or_is_refused(write, kind, patch):
    assert_loads_or_is_refused(write(patched(binary_example(kind), *patch)))


@settings(fuzz, max_examples=fuzz.max_examples // 10)
@given(PATCHES)
def test_damaged_h5ad_loads_or_is_refused(write, monkeypatch, patch):
    monkeypatch.setattr(arrays, "PROBE_PATIENCE_SECONDS", 1)
    assert_loads_or_is_refused(write(patched(binary_example("h5ad"), *patch)))


def test_h5ad_with_a_heap_that_hangs_its_library(write, monkeypatch):
    monkeypatch.setattr(arrays, "PROBE_PATIENCE_SECONDS", 1)
    before, heap, after = binary_example("h5ad").partition(b"GCOL")
    with pytest.raises(InvalidData, match="cannot be read"):  # an object of no size, for ever
        read(write(before + heap + after[:12] + bytes(16) + after[28:]))
