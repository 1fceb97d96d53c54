"""Runs the paper's five methods. SQL computes every r; Python only tests and ranks."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack

import numpy as np

from pgomics.errors import Conflict, InvalidData
from pgomics.kernels.arrays import Integers
from pgomics.kernels.correlation.methods import CANCELLATION, TINY_SPREAD, Method
from pgomics.kernels.correlation.sweep import Pairs
from pgomics.kernels.rows import is_every
from pgomics.operations.correlation.comparison import Comparison, Selection
from pgomics.operations.correlation.filters import progress_of
from pgomics.operations.correlation.listing import ListingEngine
from pgomics.operations.database import Database, Row
from pgomics.operations.work_tables import work_table
from pgomics.sqlgen import correlation as sqlgen
from pgomics.sqlgen.correlation import SqlEngineName

CreateTable = Callable[[str, str], str]

_BYTES_PER_AGGREGATED_PAIR = 400
_MOST_PAIRS_PER_QUERY = 1 << 22
_MOST_EXPLAINED = 10


class SqlEngine(ListingEngine):
    def __init__(
        self, db: Database, name: SqlEngineName, comparison: Comparison, method: Method
    ) -> None:
        super().__init__(db, name, comparison)
        self._method = method
        twins = comparison.twins
        self._job = sqlgen.Job(
            _source(comparison.left),
            _source(comparison.partners),
            sqlgen.pairing(comparison.right is None, None if twins is None else twins.tolist()),
            max(1, comparison.left.width),
            comparison.has_missing,
            method.name,
            method.max_p_outliers,
        )

    def explain(self, min_abs_r: float) -> Iterator[tuple[str, str]]:
        """The purpose and text of each statement, in order, but of a long series only the start."""
        tables = []

        def create(name: str, query: str) -> str:
            tables.append((f"work table {name}", f"CREATE TEMPORARY TABLE {name} AS\n{query}"))
            return name

        for number, (rows, sums) in enumerate(self._sums(create)):
            yield from tables
            tables.clear()
            if number == _MOST_EXPLAINED:
                rest = f"pairs with a from {rows.start} to {self._comparison.left.size - 1}"
                yield rest, "-- Further statements like the last, each for the next values of a."
                break
            purpose = f"pairs with a from {rows.start} to {rows.stop - 1}"
            yield purpose, self._coefficients(sums, min_abs_r)
        if self._job.has_missing:
            yield "pairs marked rescore, given as two arrays", self._rescoring()

    def _pairs(self, min_abs_r: float) -> Iterator[Pairs]:
        db = self._db
        advance = progress_of(db, self._comparison)
        with ExitStack() as tables:

            def create(name: str, query: str) -> str:
                table = tables.enter_context(work_table(db, name, f"AS {query}", self._name))
                db.execute(f"ANALYZE {table} ({'i' if 'lean' in name else 'h'})")
                if "lean" not in name:
                    self._check_whole(table, on_left=name.startswith("left"))
                return table

            for rows, sums in self._sums(create):
                pairs, again = self._fetch(self._coefficients(sums, min_abs_r))
                if len(again):
                    a, b = pairs.a[again].astype(np.int32), pairs.b[again].astype(np.int32)
                    pairs.results[:, again] = self._fetch(self._rescoring(), a, b)[0].results
                advance(self._count(rows))
                yield pairs

    def _sums(self, create: CreateTable) -> Iterator[tuple[range, str]]:
        """Queries for the sums of a strip of left variables each."""
        if self._comparison.n_pairs == 0:
            return iter(())
        if self._name in ("sql_l", "udf_l"):
            return self._lean_sums(create)
        write = sqlgen.vertical_sums if self._name == "sql_v" else sqlgen.i_horizontal_sums
        return ((rows, write(self._job, rows)) for rows in self._strips())

    def _lean_sums(self, create: CreateTable) -> Iterator[tuple[range, str]]:
        job, width = self._job, self._job.lean_width
        left, right = self._comparison.left, self._comparison.right

        def tables(side: str, source: sqlgen.Source, size: int) -> tuple[str, list[str]]:
            scored = create(f"{side}_scores", sqlgen.scored(job, source))
            return scored, [
                create(f"{side}_lean_{first // width}", sqlgen.lean_table(job, scored, first))
                for first in range(0, size, width)
            ]

        left_scores, left_lean = tables("left", job.left, left.size)
        right_scores, right_lean = (
            tables("right", job.right, right.size) if right else (left_scores, left_lean)
        )
        for index, lean in enumerate(left_lean):
            others = right_lean if right else right_lean[index:]
            sums = sqlgen.l_horizontal_sums(
                job, lean, others, (left_scores, right_scores), udf=self._name == "udf_l"
            )
            yield range(index * width, min(index * width + width, left.size)), sums

    def _strips(self) -> Iterator[range]:
        """As few as the memory allows, since each query scores the right side again."""
        most = min(_MOST_PAIRS_PER_QUERY, self._db.memory_limit // _BYTES_PER_AGGREGATED_PAIR)
        size, start = self._comparison.left.size, 0
        for stop in range(1, size + 1):
            if stop == size or self._count(range(start, stop + 1)) > most:
                yield range(start, stop)
                start = stop

    def _count(self, rows: range) -> int:
        partners = self._comparison.partners.size
        if self._comparison.right:
            return len(rows) * partners
        return len(rows) * (2 * partners - rows.start - rows.stop - 1) // 2

    def _coefficients(self, sums: str, min_abs_r: float) -> str:
        rescore = "false"
        if self._job.has_missing:
            rescore = sqlgen.needs_rescoring(self._method.by_order, CANCELLATION, TINY_SPREAD)
        udf = self._name == "udf_i"
        return sqlgen.coefficients(sums, self._method.name, rescore, min_abs_r, udf=udf)

    def _rescoring(self) -> str:
        sums = sqlgen.rescored_sums(self._job)
        return sqlgen.coefficients(sums, self._method.name, "false", 0.0, udf=self._name == "udf_i")

    def _fetch(self, query: str, *pairs: object) -> tuple[Pairs, Integers]:
        """A query's pairs in order, and the indices of those that it marks for rescoring."""
        db, n_partners = self._db, self._comparison.partners.size
        # Leave out the columns that are known, or that the method does not use.
        columns = {
            "r": True,
            "n": self._job.has_missing,
            "sd_product": self._method.name in ("spearman", "covariance"),
        }
        statement = sqlgen.packed(query, filter(columns.get, columns), n_partners)
        run = db.execute if self._name in ("sql_l", "udf_l") and not pairs else db.query
        with db.settings(**self._settings(rescoring=bool(pairs))):
            row: Row = run(statement, *pairs)[0]
        keys = db.unpack(row["key"], np.int64)
        order = np.argsort(keys, kind="stable")
        keys = keys[order]
        if len(keys) and not 0 <= keys[0] <= keys[-1] < self._comparison.left.size * n_partners:
            raise InvalidData("the dataset has stored rows beyond its shape")
        results = np.full((len(columns), len(keys)), float(self._comparison.left.width))
        for result, name in zip(results, columns, strict=True):
            if name in row:
                db.unpack(row[name], np.float64).take(order, out=result)
        again = np.searchsorted(keys, np.sort(db.unpack(row["rescore"], np.int64)))
        return Pairs(*np.divmod(keys, n_partners), results), again

    def _settings(self, *, rescoring: bool) -> dict[str, object]:
        settings: dict[str, object] = {
            "jit": "off",
            "work_mem": f"{min(max(self._db.memory_limit >> 13, 64), 1 << 20)}kB",
            "max_parallel_workers_per_gather": 0,
        }
        if rescoring or self._name not in ("sql_i", "udf_i"):
            # To the planner a new version has one gene, which makes loops and sorts look cheap.
            settings |= {"enable_nestloop": "off", "enable_mergejoin": "off", "enable_sort": "off"}
        elif self._comparison.n_pairs > 10_000:
            # The planner sees a small table. A bitmap scan deals it out in the smallest shares.
            settings |= {
                "max_parallel_workers_per_gather": min(self._db.workers.threads - 1, 1024),
                "parallel_setup_cost": 0,
                "parallel_tuple_cost": 0,
                "min_parallel_table_scan_size": 0,
                "min_parallel_index_scan_size": 0,
                "enable_indexscan": "off",
                # A merge join would share the genes out before the work, and so unevenly.
                "enable_mergejoin": "off",
            }
        return settings

    def _check_whole(self, table: str, *, on_left: bool) -> None:
        """A statement that writes has a new snapshot, in which a refresh may have removed rows."""
        side = self._comparison.left if on_left else self._comparison.partners
        (row,) = self._db.execute(f"SELECT count(*) AS size FROM {table}")
        if row["size"] != side.size:
            raise Conflict(
                f'dataset "{side.matrix.name}" changed during the call', hint="Run it again."
            )


def _source(selection: Selection) -> sqlgen.Source:
    def positions(chosen: Integers, count: int) -> list[int] | None:
        return None if is_every(chosen, count) else list((chosen + 1).tolist())

    matrix = selection.matrix
    return sqlgen.Source(
        matrix.sql,
        selection.axis == "genes",
        positions(selection.genes, matrix.n_genes),
        positions(selection.samples, matrix.n_samples),
    )
