"""Dense and sparse arrays, and AnnData in memory or in an h5ad file."""

import json
import re
import subprocess
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from pgomics.errors import InvalidArgument, InvalidData, NotSupported, nearest_hint
from pgomics.readers.files import label_of, library_errors
from pgomics.readers.frames import frame_annotations
from pgomics.readers.limits import check_expansion, check_shape, most_unpacked_bytes
from pgomics.readers.matrix import (
    Annotations,
    GeneBlock,
    RawMatrix,
    Reading,
    block_slices,
    gene_block,
)
from pgomics.readers.spool import SampleSpool
from pgomics.text import excerpt

RAW_LAYER = "raw"
PROBE_PATIENCE_SECONDS = 10.0


def read_array(array: Any, reading: Reading) -> RawMatrix:
    """Genes and samples that the options do not name are numbered from 1."""
    label, options = "the array", reading.options
    if array.ndim != 2:
        raise InvalidData(f"{label} must have 2 dimensions, not {array.ndim}")
    if options.layout == "samples_in_rows":
        array = array.T
    check_shape(label, *array.shape)
    genes = _axis_names("gene", options.genes, array.shape[0])
    samples = _axis_names("sample", options.samples, array.shape[1])
    return RawMatrix(label, samples, _blocks(label, array, genes, {}))


def _axis_names(noun: str, given: tuple[str, ...], count: int) -> list[str]:
    if given and len(given) != count:
        raise InvalidArgument(
            f"{noun}s has {len(given):,} names for an array of {count:,} {noun}s",
            hint="Pass layout='samples_in_rows' if the array has a row for each sample.",
        )
    return list(given) or [f"{noun}{number}" for number in range(1, count + 1)]


def _blocks(label: str, array: Any, genes: list[str], fields: Annotations) -> Iterator[GeneBlock]:
    with library_errors(label):
        if array.dtype.kind not in "biufO":
            raise InvalidData(f"{label} holds {array.dtype}, not real numbers")
        if is_sparse := hasattr(array, "tocsr"):
            if hasattr(array, "check_format"):  # SciPy's conversions trust the indices
                array.check_format(full_check=True)
            array = array.tocsr()
        for rows in block_slices(*array.shape):
            part = array[rows].toarray() if is_sparse else array[rows]
            values = np.asarray(np.ma.filled(part.astype(np.float64), np.nan))
            yield gene_block(genes, fields, rows, values)


def read_anndata(data: Any, reading: Reading) -> RawMatrix:
    label = "the AnnData object"
    matrices = {None: data.X, **data.layers}
    if data.raw is not None:
        matrices.setdefault(RAW_LAYER, data.raw.X)
    layer = _choose_layer(label, [k for k, m in matrices.items() if m is not None], reading)
    is_raw = layer == RAW_LAYER and layer not in data.layers
    values = matrices[layer]
    if hasattr(values, "to_memory"):
        values = values.to_memory()
    return _annotated(label, values, data.obs, data.raw.var if is_raw else data.var, reading)


def read_h5ad(path: Path, reading: Reading) -> RawMatrix:
    """Reads only the matrix and its two tables, not the embeddings and graphs beside them."""
    label = label_of(path)
    try:
        import h5py
        from anndata import read_h5ad as read_whole
        from anndata.io import read_elem
    except ImportError:
        raise NotSupported(
            f"reading {label} needs the anndata package", hint="Run: pip install 'pgomics[h5ad]'"
        ) from None
    with library_errors(label), warnings.catch_warnings(action="ignore"):
        _probe(path)
        file = reading.resources.enter_context(h5py.File(path, "r"))
        if "obs" not in file or "var" not in file:
            raise InvalidData(
                f"{label} is an HDF5 file, but not an h5ad file",
                hint="Read it with scanpy, and load the AnnData object.",
            )
        if isinstance(file["obs"], h5py.Dataset):  # the layout before anndata 0.7
            return read_anndata(read_whole(path), reading)
        places: dict[str | None, str] = {None: "X", RAW_LAYER: "raw/X"}
        places |= {layer: f"layers/{layer}" for layer in file.get("layers", ())}
        present = [layer for layer, place in places.items() if _holds_matrix(file.get(place))]
        place = places[_choose_layer(label, present, reading)]
        stored = file[place]
        is_dense = isinstance(stored, h5py.Dataset)
        shape = stored.shape if is_dense else stored.attrs.get("shape", (0, 0))
        check_shape(label, int(shape[1]), int(shape[0]))
        obs, var = (read_elem(file[t]) for t in ("obs", "raw/var" if place == "raw/X" else "var"))
        return _annotated(label, stored if is_dense else read_elem(stored), obs, var, reading)


def _holds_matrix(item: Any) -> bool:
    return item is not None and item.attrs.get("encoding-type") != "null"


def _probe(path: Path) -> None:
    """HDF5 can point into other files, declare arrays that it never stores, and hang."""
    label, size = label_of(path), path.stat().st_size
    script = Path(__file__).with_name("hdf5_probe.py")
    arguments = map(str, (script, path, most_unpacked_bytes(size), PROBE_PATIENCE_SECONDS))
    run = subprocess.run([sys.executable, "-P", *arguments], capture_output=True, check=False)
    if run.returncode:
        reason = re.search(r"^\w+Error: (.*)", run.stderr.decode(errors="replace"), re.M)
        raise ValueError(reason[1] if reason else "the HDF5 library crashes or hangs on it")
    found = json.loads(run.stdout)
    if found["is_external"]:
        raise InvalidData(f"{label} keeps part of its data in another file")
    check_expansion(label, size, found["largest"])


def _choose_layer(label: str, present: list[str | None], reading: Reading) -> str | None:
    """None stands for X."""
    layer, named = reading.options.layer, list(filter(None, present))
    if layer in present:
        return layer
    if layer is None:
        hint = f"Pass layer='{named[0]}', or another layer." if named else None
        raise InvalidData(f"{label} has no X matrix", hint=hint)
    raise InvalidArgument(f"{label} has no layer {excerpt(layer)}", hint=nearest_hint(layer, named))


def _annotated(label: str, values: Any, obs: Any, var: Any, reading: Reading) -> RawMatrix:
    """`values` is samples × genes."""
    if values.shape != (len(obs), len(var)):
        raise InvalidData(
            f"{label} has a matrix of shape {values.shape} "
            f"for {len(obs):,} observations of {len(var):,} variables"
        )
    genes, fields = list(map(str, var.index)), frame_annotations(var)
    if hasattr(values, "T"):
        blocks = _blocks(label, values.T, genes, fields)
    else:  # on disk, where reading a few genes would decompress every sample
        spool = SampleSpool(reading)
        for block in _blocks(label, values, [], {}):
            spool.add(block.values.T)
        blocks = (gene_block(genes, fields, *block) for block in spool.blocks(len(genes)))
    return RawMatrix(label, list(map(str, obs.index)), blocks, frame_annotations(obs))
