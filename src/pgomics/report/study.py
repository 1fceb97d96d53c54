"""Lays out the findings on a dataset as the sections of a page."""

from collections.abc import Iterator
from datetime import date

import pandas as pd

from pgomics import __version__
from pgomics.report import page, plots
from pgomics.report.cells import cell_text
from pgomics.report.findings import Bicluster, Findings, Part
from pgomics.report.page import Html
from pgomics.text import counted

Sections = dict[str, list[Html]]

_SCALES = {"counts": "counts", "linear": "linear scale", "log": "log scale"}
_MOST_ROWS = 12


def overview(findings: Findings) -> Sections:
    """The sections that do not wait for the biclusters."""
    return {
        "Data": _section(findings.data, _data(findings)),
        "Sample quality": _section(findings.samples, _samples(findings)),
        "Principal components": _section(findings.pca, _pca(findings)),
        "Strongest pairs": _section(findings.pairs, _pairs(findings)),
    }


def render(findings: Findings, overview: Sections) -> str:
    info = findings.info
    sections = overview | {"Top biclusters": _section(findings.biclusters, _biclusters(findings))}
    subtitle = f"From {info['source']} · pgomics {__version__} · {date.today()}"
    return page.document(info["name"], subtitle, sections)


def _section(part: Part, body: Iterator[Html]) -> list[Html]:
    sql = [page.listing("SQL", "\n".join(part.statements))] if part.statements else []
    return [*map(page.note, part.notes), *body, *sql]


def _data(findings: Findings) -> Iterator[Html]:
    info = findings.info
    missing = info["n_missing"] / (info["n_genes"] * info["n_samples"])
    yield page.facts(
        {
            "genes": f"{info['n_genes']:,}",
            "samples": f"{info['n_samples']:,}",
            "missing cells": f"{info['n_missing']:,} ({missing:.1%})",
            "range": f"{cell_text(info['minimum'])} to {cell_text(info['maximum'])}",
            "values look like": _SCALES.get(info["looks_like"], "nothing"),
        }
    )
    if len(annotations := findings.data.tables["annotations"]):
        yield page.folded(counted(len(annotations), "annotation"), page.table(annotations, ""))


def _samples(findings: Findings) -> Iterator[Html]:
    tables, color = findings.samples.tables, findings.color
    if "statistics" in tables:
        yield page.picture(
            plots.sample_quality(tables["statistics"], color=color),
            "The values of each sample. After normalization, the bars should be level.",
        )
    pieces = []
    if "pairs" in tables and tables["pairs"]["r"].notna().any():
        heatmap = plots.correlation_heatmap(tables["pairs"], color=color, noun="samples")
        pieces.append(page.picture(heatmap, "Pearson correlation between samples, clustered."))
    if "typical" in tables:
        caption = "The samples least like the others, by their median correlation with them."
        pieces.append(page.table(tables["typical"].head(_MOST_ROWS), caption))
    yield page.row(*pieces)


def _pca(findings: Findings) -> Iterator[Html]:
    tables, color = findings.pca.tables, findings.color
    if "loadings" not in tables:
        return
    variance, scores, loadings = tables["variance"], tables["scores"], tables["loadings"]
    scree = page.picture(plots.scree(variance), "The share of the variance in each component.")
    bars = [
        page.picture(
            plots.loadings(loadings, component=component, top=15),
            f"The genes that weigh most in PC{component}.",
        )
        for component in variance["component"].head(2)
    ]
    if len(variance) < 2:
        yield page.row(scree, *bars)
        return
    plane = plots.scores(scores, variance, color=color)
    yield page.row(page.picture(plane, "The samples on the first two components."), scree)
    yield page.row(*bars)
    biplot = plots.biplot(scores, loadings, variance, color=color, top=8)
    pieces = [page.picture(biplot, "The same samples, with the directions of the heaviest genes.")]
    if "associations" in tables and len(tests := tables["associations"].query("fdr <= 0.05")):
        strongest = tests.nsmallest(_MOST_ROWS, "p")
        caption = "Annotations that go with a component, at 5% FDR. Look for batches here."
        pieces.append(
            page.table(strongest[["component", "annotation", "r_squared", "fdr"]], caption)
        )
    yield page.row(*pieces)
    if "outliers" in tables:
        outliers = tables["outliers"].query("outlier == True").drop(columns="outlier")
        found = counted(len(outliers), "outlier")
        verdict = f"{found} by Hotelling's T² or residual distance, at 5% FDR."
        yield (
            page.folded(verdict, page.table(outliers, ""))
            if len(outliers)
            else page.paragraph(verdict)
        )


def _pairs(findings: Findings) -> Iterator[Html]:
    tables = findings.pairs.tables
    if "neighbors" not in tables:
        return
    strongest, among = tables["strongest"], tables["among"]
    caption = f"Pearson correlation among {findings.correlated_genes}."
    gene = strongest["a"].iloc[0]
    yield page.row(
        page.table(strongest, caption),
        page.picture(
            plots.neighborhood(gene, tables["neighbors"], tables["around"]),
            f"The nearest neighbours of {gene}. Red is positive and blue negative;"
            " grey lines join neighbours with |r| of 0.7 or more.",
        ),
    )
    yield page.row(
        page.picture(
            plots.correlation_heatmap(among), "The genes of the strongest pairs, clustered."
        ),
        page.picture(
            plots.correlation_heatmap(tables["variable"]), "The most variable genes, clustered."
        ),
    )


def _biclusters(findings: Findings) -> Iterator[Html]:
    if (found := findings.biclusters.tables.get("found")) is None:
        return
    if found.empty:
        yield page.paragraph("No bicluster was found.")
        return
    columns = ["rank", "pattern", "n_genes", "n_samples", "residue", "score", "genes"]
    yield page.table(
        found[columns],
        "Genes that follow one pattern in some of the samples. The residue is the mean squared"
        " residue; the score is −log₁₀ p, corrected for the size of the search.",
    )
    for drawn in findings.drawn_biclusters:
        row = found.set_index("rank").to_dict("index")[drawn.rank]
        shape = f"{counted(row['n_genes'], 'gene')} × {counted(row['n_samples'], 'sample')}"
        doubt = " (may be chance)" if row["p"] >= 0.05 else ""
        yield page.heading(f"{drawn.rank}. {shape}, {row['pattern']}{doubt}")
        yield from _bicluster(drawn, row["genes"])


def _bicluster(drawn: Bicluster, genes: list[str]) -> Iterator[Html]:
    caption = "Its values, and a line for each gene; among many, orange ones run against the rest."
    if len(drawn.values) < len(genes):
        caption += f" An even selection of {len(drawn.values):,} of its genes is drawn."
    yield page.picture(plots.bicluster(drawn.values, drawn.samples), caption)
    notes = " ".join(drawn.enrichment.notes)
    if len(sets := drawn.enrichment.tables.get("sets", pd.DataFrame())):
        caption = f"Its most enriched gene sets; the line marks 5% FDR. {notes}"
        yield page.picture(plots.enrichment(sets, top=6), caption)
    elif notes:
        yield page.paragraph(notes)
    for statement in drawn.enrichment.statements:
        yield page.folded("The SQL for its gene sets", page.code(statement))
    yield page.folded(
        "Its genes and samples",
        page.paragraph(", ".join(genes)),
        page.paragraph(", ".join(drawn.samples)),
    )
