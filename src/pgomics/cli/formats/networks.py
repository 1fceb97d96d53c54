"""Pairs (a, b, ...) as an undirected network, in forms that Cytoscape imports."""

import re
from collections.abc import Iterable
from html import escape
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pgomics.cli.formats.text import as_text, is_number, joined, map_distinct
from pgomics.errors import InvalidArgument, InvalidData

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_WHITE_SPACE = {code: f"&#{code};" for code in b"\t\n\r"}  # A parser would normalize them.


def edge_list(tables: Iterable[pa.Table]) -> pa.Table:
    """Columns source, target and the rest; each pair once, and none whose r is undefined."""
    pairs = pa.concat_tables(tables, promote_options="default")
    ends = [pairs[end] for end in "ab" if pairs.column_names.count(end) == 1]
    if len(ends) < 2 or any(end.null_count or not _is_text(end.type) for end in ends):
        raise InvalidArgument(
            "this result has no pairs to make a network of",
            hint="Networks come from correlate and neighbors.",
        )
    if "r" in pairs.column_names:
        pairs = pairs.filter(pc.is_valid(pairs["r"]))
    names = _nodes(pairs["a"], pairs["b"])
    a, b = (pc.index_in(pairs[end], names).to_numpy().astype(np.int64) for end in "ab")
    _, firsts = np.unique(np.minimum(a, b) * len(names) + np.maximum(a, b), return_index=True)
    edges = pairs.take(np.sort(firsts))
    rest = [name for name in edges.column_names if name not in ("a", "b")]
    return edges.select(["a", "b", *rest]).rename_columns(["source", "target", *rest])


def write_graphml(edges: pa.Table, out: BinaryIO) -> None:
    attributes = edges.column_names[2:]
    out.write(b'<?xml version="1.0" encoding="UTF-8"?>\n')
    out.write(b'<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n')
    out.write(b'<key id="name" for="node" attr.name="name" attr.type="string"/>\n')
    for key, name in enumerate(attributes):
        kind = f'attr.name={_attribute(name)} attr.type="{_graphml_type(edges[name].type)}"'
        out.write(f'<key id="e{key}" for="edge" {kind}/>\n'.encode())
    out.write(b'<graph edgedefault="undirected">\n')
    for name in _nodes(edges["source"], edges["target"]).to_pylist():
        data = f'<data key="name">{_content(name)}</data>'
        out.write(f"<node id={_attribute(name)}>{data}</node>\n".encode())
    for batch in filter(None, edges.to_batches(65_536)):
        source, target = (map_distinct(as_text(end), _attribute) for end in batch.columns[:2])
        parts = ["<edge source=", source, " target=", target, ">"]
        for key, column in enumerate(batch.columns[2:]):
            text = as_text(column)
            text = text if is_number(column.type) else map_distinct(text, _content)
            element = pc.binary_join_element_wise(f'<data key="e{key}">', text, "</data>", "")
            parts.append(element.fill_null(""))
        out.write(joined(pc.binary_join_element_wise(*parts, "</edge>\n", ""), ""))
    out.write(b"</graph>\n</graphml>\n")


def _content(text: str) -> str:
    if _NOT_IN_XML.search(text):
        raise InvalidData(f"XML cannot hold the name {text!r}", hint="Pass --format edges.")
    return escape(text).translate(_WHITE_SPACE)


def _attribute(text: str) -> str:
    return f'"{_content(text)}"'


def _nodes(a: pa.ChunkedArray, b: pa.ChunkedArray) -> pa.Array:
    return pa.chunked_array([*a.chunks, *b.chunks], a.type).cast(pa.string()).unique()


def _is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def _graphml_type(kind: pa.DataType) -> str:
    if pa.types.is_floating(kind):
        return "double"
    return "int" if pa.types.is_integer(kind) else "string"
