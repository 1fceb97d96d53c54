"""GEO's SOFT files: curated datasets (GDS), series families, samples and platforms."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from pgomics.errors import InvalidArgument, InvalidData, nearest_hint, quoted_list
from pgomics.readers.delimited import BARE_TABS, DelimitedGrid
from pgomics.readers.geo_fields import sample_record
from pgomics.readers.grid import Columns
from pgomics.readers.header import Table
from pgomics.readers.limits import check_idle_lines
from pgomics.readers.lines import Lines
from pgomics.readers.matrix import Annotations, RawMatrix, Reading, as_annotations
from pgomics.readers.names import unique_names
from pgomics.readers.series_matrix import no_values
from pgomics.readers.stacking import Stack
from pgomics.readers.wide import read_genes_in_rows
from pgomics.text import excerpt

_TABLE_BEGIN = re.compile(r"!(platform|sample|dataset)_table_begin", re.IGNORECASE)
_VALUE_FOR = re.compile(r"Value for \S+: (.*)")


@dataclass
class Entity:
    """A line like ^SAMPLE = GSM1, and those that follow."""

    kind: str
    name: str
    attributes: list[tuple[str, str]] = field(default_factory=list)
    column_descriptions: dict[str, str] = field(default_factory=dict)
    table: Table | None = None

    def values(self, attribute: str) -> list[str]:
        return [value for name, value in self.attributes if name.lower() == attribute]

    def value(self, attribute: str) -> str:
        return "; ".join(self.values(attribute))


def entities(lines: Lines, reading: Reading) -> Iterator[Entity]:
    """Each entity, once its table begins or else once it ends. A table left unread is skipped."""
    entity, since = Entity("", ""), 0
    for line in lines:
        check_idle_lines(lines.label, lines.number - since)
        name, _, value = (part.strip() for part in line[1:].partition("="))
        if line.startswith("^"):
            if entity.table is None:
                yield entity
            entity = Entity(name.lower(), value)
        elif begin := _TABLE_BEGIN.match(line):
            grid = DelimitedGrid(lines, BARE_TABS, reading, f"!{begin[1].lower()}_table_end")
            grid.pads_rows = begin[1].lower() != "dataset"  # submitters' own tables
            names = [cell for row in grid.take(1) for cell in row.cells[: row.width]]
            entity.table = Table(grid, names)
            yield entity
            for _row in grid.rows():
                pass
            since = lines.number
        elif line.startswith("!"):
            entity.attributes.append((name.partition("_")[2], value))
        elif line.startswith("#"):
            entity.column_descriptions[name] = value
    if entity.table is None:
        yield entity


def platform_columns(table: Table) -> Annotations:
    rows = list(table.grid.rows())
    return {
        name: [row.cell(column) or None for row in rows]
        for column, name in enumerate(unique_names(table.names))
    }


def read_soft(lines: Lines, reading: Reading) -> RawMatrix:
    family = _Family(lines.label, reading)
    subsets: list[Entity] = []
    for entity in entities(lines, reading):
        if entity.kind == "dataset" and entity.table:
            return _read_dataset(entity, entity.table, subsets)
        if entity.kind == "subset":
            subsets.append(entity)
        family.add(entity)
    if subsets:
        raise lines.truncated("!dataset_table_begin")
    return family.matrix()


def _read_dataset(dataset: Entity, table: Table, subsets: list[Entity]) -> RawMatrix:
    values = [c for c, name in enumerate(table.names) if c and re.fullmatch(r"GSM\d+", name)]
    values = values or list(range(2, len(table.names)))
    if not values:
        raise InvalidData(f"{table.grid.label} has no samples", detail=table.describe_columns())
    texts = sorted(set(range(len(table.names))).difference(values))
    matrix = read_genes_in_rows(table, Columns(table.names, texts, values))
    records: dict[str, dict[str, str]] = {name: {} for name in matrix.samples}
    for name, record in records.items():
        if described := _VALUE_FOR.match(dataset.column_descriptions.get(name, "")):
            title, *sources = described[1].split("; src: ")
            fields = ("title", "source_name", "source_name_ch2")
            record.update(zip(fields, (title, *sources), strict=False))
    for subset in subsets:
        kind, description = subset.value("type") or "subset", subset.value("description")
        for name in re.split(r"[,;\s]+", subset.value("sample_id")):
            record = records.get(name, {})
            record[kind] = f"{record[kind]}; {description}" if kind in record else description
    matrix.sample_annotations = as_annotations([records[name] for name in matrix.samples])
    return matrix


class _Family:
    """The samples of one platform, gathered from their own tables."""

    def __init__(self, label: str, reading: Reading) -> None:
        self._label = label
        self._reading = reading
        self._stack = Stack(label, reading)
        self._platforms: dict[str, Annotations] = {}
        self._samples: list[Entity] = []
        self._without_values: list[Entity] = []
        self._platforms_used: dict[str, None] = {}
        self._seen: set[str] = set()
        self._series = Entity("series", "")

    def add(self, entity: Entity) -> None:
        wanted = self._reading.options.platform
        if entity.kind == "series":
            self._series = entity
        elif entity.kind == "platform" and entity.table and wanted in (None, entity.name):
            self._platforms[entity.name] = platform_columns(entity.table)
        elif entity.kind == "sample":
            self._seen.add(entity.name)
            if not (entity.table and entity.table.grid.head):
                self._without_values.append(entity)
                return
            platform = entity.value("platform_id")
            self._platforms_used[platform] = None
            if platform == (wanted or next(iter(self._platforms_used))):
                self._add_sample(entity, entity.table)

    def _truncated(self, lacking: str) -> InvalidData:
        return InvalidData(
            f"{self._label} lacks {lacking}",
            detail="The file is truncated, or is GEO's brief view.",
            hint="Fetch the full file.",
        )

    def _add_sample(self, sample: Entity, table: Table) -> None:
        stated = self._reading.options.value_column
        usual = [name for name in table.names if name.upper() == "VALUE"]
        value = table.column(stated or next(iter(usual), "VALUE"))
        if value == 0:
            raise InvalidArgument(f"the first column of {self._label} names genes, not values")
        batches = table.grid.batches(Columns(table.names, [0], [value]))
        self._stack.add(1, ((batch.texts[0].to_pylist(), batch.values) for batch in batches))
        self._samples.append(Entity(sample.kind, sample.name, sample.attributes))

    def matrix(self) -> RawMatrix:
        self._check_complete()
        platform = self._platforms.get(self._samples[0].value("platform_id"), {})
        annotations: Annotations = {}
        if platform:
            (_, ids), *columns = platform.items()
            rows = {name: row for row, name in enumerate(ids)}
            found = [rows.get(gene) for gene in self._stack.genes]
            for name, column in columns:
                annotations[name] = [None if row is None else column[row] for row in found]
        records = [sample_record(sample.attributes) for sample in self._samples]
        names = [sample.name for sample in self._samples]
        blocks = self._stack.blocks(annotations)
        return RawMatrix(self._label, names, blocks, as_annotations(records))

    def _check_complete(self) -> None:
        wanted, used = self._reading.options.platform, list(self._platforms_used)
        if not self._seen:
            raise InvalidData(
                f"{self._label} has no samples",
                hint="Pass a platform file as symbols= when you load the series that used it.",
            )
        if absent := [s for s in self._series.values("sample_id") if s not in self._seen]:
            raise self._truncated(f"samples that its series lists: {quoted_list(absent)}")
        for sample in self._without_values:
            n_rows = sample.value("data_row_count")
            if sample.table is None and n_rows != "0" and (used or n_rows):
                raise self._truncated(f"the table of sample {excerpt(sample.name)}")
        if not used:
            urls = self._series.values("supplementary_file")
            raise no_values(self._label, [url.rpartition("/")[2] for url in urls])
        if wanted is None and len(used) > 1:
            raise InvalidData(
                f"{self._label} has samples of {len(used)} platforms: {quoted_list(used)}",
                hint=f"Pass platform='{used[0]}' to load the samples of one.",
            )
        if not self._samples:
            raise InvalidArgument(
                f"{self._label} has no samples of platform {excerpt(str(wanted))}",
                hint=nearest_hint(str(wanted), used),
            )
        if left_out := [sample.name for sample in self._without_values]:
            self._reading.note(f"samples without a table were left out: {quoted_list(left_out)}")
