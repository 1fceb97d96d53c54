"""The parts of a report, in one transaction that is rolled back."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from pgomics.client.dataset import Dataset
from pgomics.client.pictures import labelled
from pgomics.client.survey.recorder import Computed, Recorder, call_text, recording
from pgomics.client.survey.scale import plan_scaling
from pgomics.report.findings import Bicluster, Findings
from pgomics.sqlgen.quoting import literal

_MOST_CORRELATED_GENES, _MOST_CORRELATED_SAMPLES = 5000, 1500
_PAIRS, _HEATMAP_GENES = 15, 40
_BICLUSTERS, _DRAWN_BICLUSTERS, _MOST_DRAWN_GENES = 10, 4, 300
_MOST_COLORS = 11


@contextmanager
def surveying(ds: Dataset, color: str | None, collection: str | None) -> Iterator["Survey"]:
    with ds._session.database(one_snapshot=True) as db:
        # Operations leave the caller's search path as they find it; this block must not hide it.
        db.query("SELECT set_config('search_path', $1, true)", db.caller_search_path)
        with ds._session.connection.transaction(force_rollback=True):
            yield Survey(ds, db.user, color, collection)


class Survey:
    def __init__(self, ds: Dataset, user: str, color: str | None, collection: str | None) -> None:
        self.ds, self.session, self.user, self.collection = ds, ds._session, user, collection
        self.findings = Findings(ds.info, color=ds._color(color))
        self.annotations = ds.sample_annotations()
        self.labels = ds.gene_labels()
        if collection is not None:  # An unknown name fails now, not after the analyses.
            self.session.sql("SELECT omics_internal.find('collection', %s, NULL)", [collection])

    def overview(self, *, prepare: bool) -> Findings:
        """All but the biclusters, which `search` adds."""
        self._describe(prepare=prepare)
        self._compare_samples()
        self._decompose()
        if self.findings.color is None:
            self._choose_color()
        self._correlate()
        return self.findings

    def search(self) -> None:
        self._bicluster()
        if self.collection is not None:
            self._enrich(self.collection)

    @property
    def on_dataset(self) -> dict[str, Any]:
        return {
            "dataset": self.ds.name,
            "owner": None if self.ds.owner == self.user else self.ds.owner,
        }

    def _describe(self, *, prepare: bool) -> None:
        part, info = self.findings.data, self.findings.info
        part.statements.append(
            f"SELECT * FROM omics.datasets WHERE name = {literal(self.ds.name)};"
        )
        part.tables["annotations"] = Recorder(self.session, part).call(
            "annotations", **self.on_dataset
        )
        plan = plan_scaling(info, self.ds.genes(), self.ds.samples()) if prepare else None
        if plan is None:
            return
        tell = self.session.messages.on_notice
        with recording(self.session, part, "preparation") as sql:
            message = plan.explanation
            if plan.arguments:
                name = self._free_name("datasets", f"{self.ds.name[:40]}_log")
                sql.call("derive_dataset", name=name, **self.on_dataset, **plan.arguments)
                self.ds = Dataset(self.session, name, self.user)
                if (n_kept := self.ds.shape[0]) < info["n_genes"]:
                    message += f"; {n_kept:,} of {info['n_genes']:,} genes are analysed"
            self.session.messages.notice(message)
            tell(
                message,
                "Pass prepare=False to analyse them as they are." if plan.arguments else None,
            )

    def _compare_samples(self) -> None:
        tables = self.findings.samples.tables
        with recording(self.session, self.findings.samples, "sample quality") as sql:
            tables["statistics"] = statistics = sql.call("samples", **self.on_dataset)
            if len(statistics) > _MOST_CORRELATED_SAMPLES:
                self.session.messages.notice(
                    f"more than {_MOST_CORRELATED_SAMPLES:,} samples are too many for a heat map"
                )
                return
            tables["pairs"] = pairs = sql.call("correlate", **self.on_dataset, axis="samples")
            if len(pairs):
                ends = pairs.melt("r", ["a", "b"], value_name="sample")
                median_r = ends.groupby("sample")["r"].median().rename("median_r")
                typical = statistics[["sample", "n", "mean", "sd"]].join(median_r, on="sample")
                tables["typical"] = typical.sort_values("median_r", na_position="first")

    def _decompose(self) -> None:
        tables = self.findings.pca.tables
        model = self._free_name("models", f"{self.ds.name[:40]}_report")
        with recording(self.session, self.findings.pca, "principal components") as sql:
            tables["variance"] = variance = sql.call("pca", **self.on_dataset, k=10, model=model)
            tables["scores"] = sql.call("pca_scores", model=model)
            loadings = sql.call("pca_loadings", model=model, then=" WHERE component <= 2")
            tables["loadings"] = labelled(loadings[loadings["component"] <= 2], self.labels, "gene")
            if len(self.annotations.columns):
                tables["associations"] = sql.call("pca_associations", model=model)
            if len(tables["scores"]) >= 10 * len(variance):  # Fewer samples cannot single one out.
                tables["outliers"] = sql.call("pca_outliers", model=model, k=min(len(variance), 3))

    def _choose_color(self) -> None:
        """The annotation that best explains one of the first two components."""
        if (tests := self.findings.pca.tables.get("associations")) is None:
            return
        groups = self.annotations.select_dtypes("category").nunique()
        too_fine = groups.index[(groups > _MOST_COLORS) | (2 * groups > len(self.annotations))]
        tests = tests[(tests["component"] <= 2) & ~tests["annotation"].isin(too_fine)]
        for name in tests.dropna(subset="p").nsmallest(1, "p")["annotation"]:
            self.findings.color = self.annotations[name]

    def _correlate(self) -> None:
        tables = self.findings.pairs.tables
        with recording(self.session, self.findings.pairs, "strongest pairs") as sql:
            by_spread = (
                self.ds.genes()
                .dropna(subset="sd")
                .sort_values("sd", ascending=False, kind="stable")
            )
            genes = self._most_variable(by_spread["gene"], _MOST_CORRELATED_GENES)
            if len(by_spread) > _MOST_CORRELATED_GENES:
                self.findings.correlated_genes = f"the {len(genes.value):,} most variable genes"
            pairs = sql.call(
                "correlate",
                **self.on_dataset,
                top_k=_PAIRS,
                genes=genes,
                then=f'\n    WHERE a < b COLLATE "C" ORDER BY abs(r) DESC LIMIT {_PAIRS}',
            )
            pairs = pairs[pairs["a"] < pairs["b"]].dropna(subset="r")
            if pairs.empty:
                self.session.messages.notice("no pair of genes varies over three shared samples")
                return
            pairs = pairs.sort_values("r", key=abs, ascending=False, kind="stable")
            neighbors = sql.call("neighbors", **self.on_dataset, gene=pairs["a"].iloc[0], k=14)
            linked = list(dict.fromkeys(pairs[["a", "b"]].to_numpy().ravel()))[:_HEATMAP_GENES]
            for name, chosen in (
                ("around", list(neighbors["gene"])),
                ("among", linked),
                ("variable", self._most_variable(by_spread["gene"], _HEATMAP_GENES)),
            ):
                tables[name] = labelled(
                    sql.call("correlate", **self.on_dataset, genes=chosen), self.labels, "a", "b"
                )
            tables["strongest"] = labelled(pairs.head(_PAIRS), self.labels, "a", "b")
            tables["neighbors"] = labelled(neighbors, self.labels, "gene")

    def _bicluster(self) -> None:
        with recording(self.session, self.findings.biclusters, "biclusters") as sql:
            found = sql.call("bicluster", **self.on_dataset, top=_BICLUSTERS)
            tables = self.findings.biclusters.tables
            tables["found"] = found.assign(genes=found["genes"].map(self._label_all))
            for row in found.head(_DRAWN_BICLUSTERS).to_dict("records"):
                genes = row["genes"]
                places = np.linspace(0, len(genes) - 1, min(len(genes), _MOST_DRAWN_GENES))
                values = self.ds.to_pandas([genes[round(place)] for place in places])
                values.index = pd.Index(self._label_all(values.index))
                drawn = Bicluster(row["rank"], genes, values, row["samples"])
                self.findings.drawn_biclusters.append(drawn)

    def _enrich(self, collection: str) -> None:
        for drawn in self.findings.drawn_biclusters:
            part = drawn.enrichment
            with recording(self.session, part, f"gene sets of bicluster {drawn.rank}") as sql:
                part.tables["sets"] = sql.call(
                    "enrich", genes=drawn.genes, collection=collection, **self.on_dataset
                )

    def _most_variable(self, by_spread: "pd.Series[str]", n: int) -> Computed:
        genes = call_text("genes", **self.on_dataset)
        query = (
            f"SELECT gene FROM {genes} WHERE sd IS NOT NULL ORDER BY sd DESC, position LIMIT {n}"
        )
        return Computed(list(by_spread.head(n)), f"ARRAY(\n    {query})")

    def _free_name(self, view: str, wanted: str) -> str:
        taken = set(self.session.sql(f"SELECT name FROM omics.{view}", None)["name"])
        names = (f"{wanted}{number if number > 1 else ''}" for number in count(1))
        return next(name for name in names if name not in taken)

    def _label_all(self, genes: Iterable[str]) -> list[str]:
        return [self.labels.get(gene, gene) for gene in genes]
