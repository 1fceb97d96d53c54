import pytest

from pgomics.readers import delimited, grid, matrix, spool


@pytest.fixture
def write(tmp_path):
    def write(content, name="table.txt"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def small_blocks(monkeypatch):
    """Make a few hundred rows span many chunks, blocks and spool runs."""
    monkeypatch.setattr(delimited, "CHUNK_CHARACTERS", 128)
    monkeypatch.setattr(grid, "HEAD_CELLS", 1)
    for module in (grid, matrix, spool):
        monkeypatch.setattr(module, "BLOCK_CELLS", 200)
