"""A made-up study with known structure, stored the way a lab's database would hold it."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from psycopg import sql

from pgomics.client.connection import Connection
from pgomics.client.dataset import Dataset
from pgomics.client.server_errors import our_errors
from pgomics.errors import AlreadyExists
from pgomics.kernels.arrays import Floats

TABLE = "pgomics_demo_expression"
_GROUPS = ("control", "treated", "resistant")
_N_GENES, _N_SAMPLES = 2000, 60


class Study(NamedTuple):
    """`values` is genes × samples. A gene's name tells what was planted in it."""

    values: pd.DataFrame
    samples: pd.DataFrame
    biclusters: dict[str, list[str]]


def synthetic_study(seed: int = 0) -> Study:
    """Log-scale noise with three groups of samples, three modules and three biclusters."""
    rng = np.random.default_rng(seed % 2**64)
    group = np.arange(_N_SAMPLES) * len(_GROUPS) // _N_SAMPLES
    samples = pd.DataFrame(
        {"group": np.take(_GROUPS, group), "age": rng.integers(25, 75, _N_SAMPLES)},
        index=[f"S{number + 1:02}" for number in range(_N_SAMPLES)],
    )
    blocks: dict[str, Floats] = {}
    biclusters = {}

    def background(n_genes: int, sd: float) -> Floats:
        return rng.normal(8, 1, (n_genes, 1)) + rng.normal(0, sd, (n_genes, _N_SAMPLES))

    for number, name in enumerate(_GROUPS[1:], 1):
        blocks[name] = background(120, 0.6) + rng.normal(0, 1.2, (120, 1)) * (group == number)
    for number in (1, 2, 3):
        weights = rng.uniform(0.6, 1, (12, 1)) * rng.choice([1, 1, 1, -1], (12, 1))
        blocks[f"module{number}"] = background(12, 0.2) + weights * rng.normal(size=_N_SAMPLES)
    for name, n_genes, n_samples in (
        ("additive", 40, 16),
        ("scaled", 30, 18),
        ("constant", 35, 14),
    ):
        block = background(n_genes, 0.6)
        chosen = np.sort(rng.choice(_N_SAMPLES, n_samples, replace=False))
        level, profile = block.mean(axis=1, keepdims=True), rng.normal(size=n_samples)
        pattern = {
            "additive": level + profile,
            "scaled": level + rng.uniform(0.4, 1.6, (n_genes, 1)) * profile,
            "constant": np.full((n_genes, n_samples), 9.0),
        }[name]
        if name == "constant":
            block += 8 - level
        block[:, chosen] = pattern + rng.normal(0, 0.04, pattern.shape)
        blocks[name], biclusters[name] = block, list(samples.index[chosen])
    blocks["gene"] = background(_N_GENES - sum(map(len, blocks.values())), 0.6)
    blocks["gene"][rng.random(blocks["gene"].shape) < 0.002] = np.nan
    genes = [f"{name}_{i + 1}" for name, block in blocks.items() for i in range(len(block))]
    values = pd.DataFrame(np.vstack(list(blocks.values())).round(3), genes, samples.index)
    return Study(values, samples, biclusters)


def store_study(db: Connection, study: Study, name: str) -> Dataset:
    """Write the vertical table and pivot it. Only an earlier demo's dataset is replaced."""
    earlier = db.sql("SELECT source FROM omics.datasets WHERE name = %s AND owner = user", [name])
    if not all(source.endswith(TABLE) for source in earlier["source"]):
        raise AlreadyExists(f'dataset "{name}" already exists', hint="Pass name='demo2', say.")
    connection = db._session.connection
    with our_errors(), connection.transaction():
        ((schema,),) = connection.execute(
            """SELECT CASE WHEN has_schema_privilege(current_schema(), 'CREATE')
                           THEN current_schema() ELSE 'pg_temp' END"""
        )
        table = sql.Identifier(schema, TABLE).as_string(connection)
        connection.execute("SET LOCAL client_min_messages = warning")
        connection.execute(
            f"CREATE TABLE IF NOT EXISTS {table} (gene text, sample text, value float8)"
        )
        connection.execute(f"TRUNCATE {table}")
        cells = study.values.melt(ignore_index=False).dropna()
        with connection.cursor().copy(f"COPY {table} FROM STDIN (FORMAT csv)") as copy:
            copy.write(cells.to_csv(header=False))
    ds = db.create_dataset(name, table, replace=True)
    ds.annotate_samples(study.samples)
    return ds
