"""Enrichment of a list of genes, and of each bicluster of a stored result."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from pgomics.errors import InvalidArgument, NotFound, quoted_list
from pgomics.kernels.arrays import Integers
from pgomics.kernels.enrichment import hypergeometric_tail
from pgomics.kernels.statistics import benjamini_hochberg
from pgomics.operations.arguments import Count, Fraction, operation
from pgomics.operations.batches import Batches, Column, one_row
from pgomics.operations.database import Database
from pgomics.operations.enrichment.collections import read_collection
from pgomics.operations.enrichment.universe import Match, Universe
from pgomics.operations.matrix import SYMBOL, Matrix, open_matrix
from pgomics.operations.ranked_biclusters.results import Result, open_result

_CLASSES = "one_function", "unclassified", "one_function_and_unclassified", "mixed"


@operation
def enrich(
    db: Database,
    *,
    genes: list[str],
    collection: str,
    background: list[str] | None,
    dataset: str | None,
    min_size: Count,
    max_size: Count | None,
    match: Match,
    collection_owner: str | None,
    owner: str | None,
) -> Batches:
    names = list(dict.fromkeys(genes))
    if not names:
        raise InvalidArgument("genes is empty")
    sets = read_collection(db, collection, collection_owner)
    matrix = None if dataset is None else open_matrix(db, dataset, owner)
    if matrix is None and background is None:
        matrix = _dataset_with(db, names)
    universe = Universe(sets, background, matrix, match, min_size, max_size)
    places = universe.locate(names)
    unmatched = [name for name in names if name not in universe]
    n_classified = universe.membership.n_classified(places)
    if not n_classified:
        where = f'a set of collection "{collection}"' if len(places) else "the background"
        raise NotFound(
            f"none of the {len(names):,} genes is in {where}",
            detail=f"The genes are {quoted_list(names, 3)};"
            f" the sets have names such as {quoted_list(universe.sets[0].genes[:3])}.",
            hint="Names must match exactly, also in case.",
        )
    db.notice(
        f"{len(names) - len(unmatched):,} of {len(names):,} names matched {len(places):,} genes"
        f" of the background, {n_classified:,} of them in some set",
        hint=f"Left out: {quoted_list(unmatched)}." if unmatched else None,
    )
    yield _test_sets(universe, places, max_fdr=1)


@operation
def enrich_biclusters(
    db: Database,
    *,
    result: str,
    collection: str,
    max_fdr: Fraction,
    min_size: Count,
    max_size: Count | None,
    match: Match,
    collection_owner: str | None,
    owner: str | None,
) -> Batches:
    stored = open_result(db, result, owner)
    universe = _universe_of(stored, collection, collection_owner, match, min_size, max_size)
    for rank, genes, _ in stored:
        places = universe.locate(stored.matrix.genes[gene] for gene in genes)
        tests = _test_sets(universe, places, max_fdr)
        if len(tests["p"]):
            yield {"rank": np.full(len(tests["p"]), rank), **tests}


@operation
def bicluster_functions(
    db: Database,
    *,
    result: str,
    collection: str,
    min_size: Count,
    max_size: Count | None,
    match: Match,
    collection_owner: str | None,
    owner: str | None,
) -> Batches:
    stored = open_result(db, result, owner)
    universe = _universe_of(stored, collection, collection_owner, match, min_size, max_size)
    table: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for _, genes, samples in stored:
        names = stored.matrix.gene_names(genes)
        table[len(samples)][_class_of(universe, names)] += 1
    for n_samples, counts in sorted(table.items()):
        by_class = {name: counts[name] for name in _CLASSES}
        yield one_row(n_samples=n_samples, n_biclusters=counts.total(), **by_class)


def _class_of(universe: Universe, genes: list[str]) -> str:
    """A gene may have many functions; genes have one function if some set has them all."""
    places = universe.locate(genes)
    n_classified = universe.membership.n_classified(places)
    if not n_classified:
        return "unclassified"
    if np.bincount(universe.membership.pairs(places)[1]).max() < n_classified:
        return "mixed"
    if n_classified == len(places) and all(gene in universe for gene in genes):
        return "one_function"
    return "one_function_and_unclassified"


def _test_sets(universe: Universe, places: Integers, max_fdr: float) -> dict[str, Column]:
    sizes, population = universe.membership.sizes, len(universe.names)
    genes, sets = universe.membership.pairs(places)
    overlap = np.bincount(sets, minlength=len(sizes))
    p = hypergeometric_tail(overlap, sizes, len(places), population)
    fdr = benjamini_hochberg(p)
    order = np.lexsort((-overlap, p))
    order = order[fdr[order] <= max_fdr]
    by_set, ends = genes[np.argsort(sets, kind="stable")], np.cumsum(overlap)
    return {
        "gene_set": [universe.sets[index].name for index in order],
        "overlap": overlap[order],
        "p": p[order],
        "fdr": fdr[order],
        "description": [universe.sets[index].description for index in order],
        "set_size": sizes[order],
        "fold": (overlap * population / (sizes * max(len(places), 1)))[order],
        "n_matched": np.full(len(order), len(places)),
        "n_background": np.full(len(order), population),
        "genes": [
            [universe.names[gene] for gene in by_set[ends[index] - overlap[index] : ends[index]]]
            for index in order
        ],
    }


def _universe_of(
    stored: Result,
    collection: str,
    collection_owner: str | None,
    match: Match,
    min_size: int,
    max_size: int | None,
) -> Universe:
    matrix = stored.matrix
    sets = read_collection(matrix.db, collection, collection_owner)
    universe = Universe(sets, None, matrix, match, min_size, max_size)
    n_classified = universe.membership.n_classified(np.arange(len(universe.names)))
    matrix.db.notice(
        f"{n_classified:,} of the {len(universe.names):,}"
        f' {"symbols" if universe.by_symbol else "genes"} of dataset "{matrix.name}"'
        f" are in {len(universe.sets):,} gene sets"
    )
    return universe


def _dataset_with(db: Database, genes: Sequence[str]) -> Matrix | None:
    """The dataset that the genes evidently come from: the one that has most of them."""
    rows = db.query(
        """SELECT d.name, d.owner::text, md5(v.genes::text) AS digest, matched.count
           FROM omics_store.dataset AS d
           JOIN omics_store.version AS v ON v.id = d.version
           LEFT JOIN omics_store.annotation AS a
               ON a.dataset = d.id AND a.axis = 'genes' AND a.name = $2,
           LATERAL (SELECT count(*) FROM (
               (SELECT unnest(v.genes) UNION ALL SELECT value FROM jsonb_each_text(a.by_name))
               INTERSECT SELECT unnest($1)) AS shared) AS matched
           WHERE 2 * matched.count > cardinality($1)
           ORDER BY matched.count DESC, a.name IS NULL, d.id""",
        list(genes),
        SYMBOL,
    )
    best = [row for row in rows if row["count"] == rows[0]["count"]]
    if len({row["digest"] for row in best}) > 1:
        raise InvalidArgument(
            "the background is ambiguous",
            detail=f"The datasets {quoted_list(row['name'] for row in best)} all have these genes.",
            hint="Pass dataset or background.",
        )
    origin = f'dataset "{best[0]["name"]}"' if best else "the collection"
    db.notice(
        f"the background is the genes of {origin}",
        hint="Pass dataset or background to choose the genes that were measured.",
    )
    return open_matrix(db, best[0]["name"], best[0]["owner"]) if best else None
