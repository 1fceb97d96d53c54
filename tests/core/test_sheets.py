import numpy as np
import pytest

from pgomics.kernels import sheets
from pgomics.kernels.sheets import Sheet, Storage, Tape


def test_a_sheet_in_a_file_reads_as_its_array(no_memory, monkeypatch):
    monkeypatch.setattr(sheets, "_BYTES_PER_TRANSPOSED_STEP", 100)
    values, rows = np.arange(70, dtype=np.float32).reshape(10, 7), np.array([9, 0, 9, 4])
    sheet = Sheet(no_memory, values.shape, np.float32)
    sheet[2:10], values[:2] = values[2:], 0
    assert not sheet.in_memory
    np.testing.assert_array_equal(sheet.transposed()[:], values.T)
    np.testing.assert_array_equal(sheet.subset(rows, rows[1::2])[:], values[rows][:, [0, 4]])
    with pytest.raises(OSError, match="cannot read a scratch file"):
        sheet.take(np.array([10]))


def test_memory_is_given_back_when_a_sheet_goes():
    storage = Storage(2**20)
    first, second = (Sheet(storage, (700, 1000), np.uint8) for _ in range(2))
    assert (first.in_memory, second.in_memory) == (True, False)
    del first
    assert Sheet(storage, (700, 1000), np.uint8).in_memory


def test_a_tape_keeps_its_vectors_as_it_outgrows_memory():
    tape, vectors = Tape(Storage(2**19), np.int64), [np.arange(n) for n in range(0, 30_000, 1500)]
    for vector in vectors:
        tape.append(vector)
    np.testing.assert_equal([tape[index] for index in range(len(tape))], vectors)
    runs = list(tape.runs())
    assert len(runs) > 2
    for run, starts, joined in runs:
        np.testing.assert_equal(np.split(joined, starts[1:-1]), vectors[run])
