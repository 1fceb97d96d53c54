"""Every maximal bicluster of a pattern: listed, counted, or tested against other widths.

These operations share most of their many arguments, so they are classes that inherit them.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, ClassVar

import numpy as np

from pgomics.errors import InvalidArgument
from pgomics.kernels.arrays import Floats, Integers
from pgomics.kernels.exact_biclusters.biclusters import Biclusters
from pgomics.kernels.exact_biclusters.patterns import (
    SHAPES,
    Approach,
    Engine,
    Goal,
    Pattern,
    Search,
)
from pgomics.kernels.quantization.rules import Method, Missing, Rule, Scale, Scope
from pgomics.operations.arguments import Count, Fraction, Range, operation
from pgomics.operations.batches import Batches, NameLists, one_row
from pgomics.operations.database import Database
from pgomics.operations.exact_biclusters.collector import Collector
from pgomics.operations.exact_biclusters.decomposition import Decomposition
from pgomics.operations.exact_biclusters.engines import Budget, Plan, run_search, statements
from pgomics.operations.exact_biclusters.rules import (
    Positive,
    Quantiles,
    choose_rule,
)
from pgomics.operations.matrix import Matrix, open_matrix

_POSITIONS_PER_BATCH = 2**18


@dataclass
class _Request:
    db: Database
    dataset: str
    pattern: Pattern
    min_genes: Count
    min_samples: Count
    levels: Count | None
    width: Positive | None
    scope: Scope
    missing: Missing
    owner: str | None

    _default_method: ClassVar[Method] = "default"

    @cached_property
    def matrix(self) -> Matrix:
        return open_matrix(self.db, self.dataset, self.owner)

    @property
    def goal(self) -> Goal:
        return Goal(SHAPES[self.pattern], self.min_genes, self.min_samples)

    def rule(self, quantiles: int | None = None, discrete: bool = False) -> Rule:
        scale: Scale = "log" if self.pattern == "multiplicative" else "linear"
        default = "coarse" if self.pattern == "coherent_evolution" else self._default_method
        return choose_rule(self.levels, self.width, quantiles, discrete, self.scope, scale, default)

    def rows(self, found: Biclusters, **columns: Floats | Integers) -> Batches:
        order, start = found.largest_first(), 0
        for chosen in found.in_steps(order, _POSITIONS_PER_BATCH):
            genes, samples = found.take(chosen)
            yield {
                "id": np.arange(start, start + len(chosen)) + 1,
                "n_genes": genes.sizes,
                "n_samples": samples.sizes,
                "genes": NameLists(*genes, self.matrix.genes),
                "samples": NameLists(*samples, self.matrix.samples),
                **{name: column[chosen] for name, column in columns.items()},
            }
            start += len(chosen)
            self.db.workers.check()


@dataclass
class _Search(_Request):
    search: Search
    max_results: Count | None
    quantiles: Quantiles | None
    discrete: bool
    max_residue: Positive | None
    with_genes: list[str] | None
    with_samples: list[str] | None
    engine: Engine
    approach: Approach
    reference_genes: list[str] | None
    reference_samples: list[str] | None

    def collect(self, *, keep: bool) -> Collector:
        rule = self.rule(self.quantiles, self.discrete)
        genes, samples = self._positions(self.with_genes, self.with_samples)
        goal = replace(self.goal, genes=genes or (), samples=samples or ())
        references = self._positions(self.reference_genes, self.reference_samples)
        plan = Plan(self.search, self.engine, self.approach, *references)
        plan.check(goal)
        budget = Budget.of(self.matrix, listing=keep or self.max_residue is not None)
        decomposition = Decomposition(self.matrix, rule, self.missing, budget.sheets)
        if keep:  # Storing can take longer than counting.
            decomposition.store()
        collector = Collector(
            decomposition, self.max_results, self.max_residue, budget.names, keep=keep
        )
        run_search(decomposition, goal, plan, budget, collector)
        return collector

    def _positions(
        self, genes: list[str] | None, samples: list[str] | None
    ) -> tuple[tuple[int, ...] | None, tuple[int, ...] | None]:
        return (
            None if genes is None else tuple(self.matrix.gene_positions(genes).tolist()),
            None if samples is None else tuple(self.matrix.sample_positions(samples).tolist()),
        )


@operation
class AllBiclusters(_Search):
    def __iter__(self) -> Batches:
        found, residues = self.collect(keep=True).result()
        return self.rows(found, residue=residues)


@operation
class CountBiclusters(_Search):
    def __iter__(self) -> Batches:
        yield one_row(count=self.collect(keep=False).count)


@operation
@dataclass
class BiclusterSql(_Request):
    search: Search
    approach: Approach

    def __iter__(self) -> Batches:
        plan = Plan(self.search, "sql", self.approach)
        plan.check(self.goal)
        sheets = Budget.of(self.matrix, listing=False).sheets
        decomposition = Decomposition(self.matrix, self.rule(), self.missing, sheets)
        writers = statements(decomposition, decomposition.source().query, self.goal, plan)
        yield one_row(statement=writers[0]())


@operation
@dataclass
class StableBiclusters(_Request):
    spread: Annotated[float, Range(0, 0.9, above=True)]
    steps: Annotated[int, Range(1, 50)]
    min_stability: Fraction
    max_results: Count | None
    max_residue: Positive | None

    _default_method = "fine"

    def __iter__(self) -> Batches:
        if self.scope == "gene" and self.width is None:
            raise InvalidArgument(
                'with scope "gene", only a width can be varied', hint="Pass width, not levels."
            )
        if parts := self._persisting():
            biclusters, residues, sizes = zip(*parts, strict=True)
            stable, n_found = Biclusters.join(biclusters), np.concatenate(sizes)
            yield from self.rows(
                stable,
                residue=np.concatenate(residues),
                stability=stable.genes.sizes / n_found,
                n_genes_found=n_found,
            )

    def _persisting(self) -> list[tuple[Biclusters, Floats, Integers]]:
        """In parts: what stays of the biclusters, its residues, and the genes that they had."""
        from pgomics.kernels.exact_biclusters.stability import staying_genes

        budget = Budget.of(self.matrix, listing=True)
        decomposition = Decomposition(self.matrix, self.rule(), self.missing, budget.sheets)
        decomposition.store()
        others = [decomposition.quantize(rule) for rule in self._other_rules(decomposition)]
        collector = Collector(
            decomposition, self.max_results, self.max_residue, budget.names, keep=True
        )
        run_search(decomposition, self.goal, Plan(), budget, collector)
        found = collector.result().biclusters

        def persisting(chosen: Integers) -> tuple[Biclusters, Floats, Integers]:
            before = found.take(chosen)
            after = Biclusters(staying_genes(before, self.goal.shape, others), before.samples)
            sizes, sizes_before = after.genes.sizes, before.genes.sizes
            kept = np.flatnonzero(
                (sizes >= self.min_genes) & (sizes / sizes_before >= self.min_stability)
            )
            residues = after.take(kept).mean_squared_residues(decomposition.values)
            valid = residues < (self.max_residue or np.inf)
            return after.take(kept[valid]), residues[valid], sizes_before[kept[valid]]

        chunks = found.in_steps(np.arange(found.size), _POSITIONS_PER_BATCH // 4)
        return budget.workers.map(persisting, chunks)

    def _other_rules(self, decomposition: Decomposition) -> list[Rule]:
        rule, width = decomposition.levels.rule, decomposition.levels.width
        if rule.method == "quantiles":
            raise InvalidArgument(
                f'no default width suits the range of dataset "{self.dataset}"', hint="Pass width."
            )
        shifts = np.delete(np.linspace(-self.spread, self.spread, 2 * self.steps + 1), self.steps)
        # A matrix of one value has no width, and is the same at any.
        return [replace(rule, method="width", amount=(width or 1) * (1 + s)) for s in shifts]
