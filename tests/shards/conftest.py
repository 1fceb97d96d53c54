"""Two real servers. One has the coordinator and, in another database, the shard `near`."""

import itertools
from types import SimpleNamespace
from urllib.parse import quote

import numpy as np
import pandas as pd
import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

import pgomics
from pgomics.client.installer import install
from pgomics.embedded import EmbeddedServer
from tests.support import value

numbers = itertools.count()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    home, far = (EmbeddedServer(tmp_path_factory.mktemp(n)).start() for n in ("home", "far"))
    install(far.url, compile=False)
    install(home.url, compile=False)
    value(home.url, "CREATE DATABASE near")
    near = make_conninfo(home.url, dbname="near")
    install(near, compile=False)
    value(home.url, "CREATE ROLE keeper LOGIN PASSWORD 'p@ss+word' IN ROLE omics_user")
    socket = quote(conninfo_to_dict(home.url)["host"], safe="")
    with pgomics.connect(home.url) as db:
        db.on_notice(lambda message, hint: None)
        db.add_shard("near", f"postgresql://keeper:p%40ss+word@{socket}/near")
        db.add_shard("far", far.url)
        yield SimpleNamespace(db=db, home=home, far=far, shard_urls=[near, far.url])
    home.stop()
    far.stop()


@pytest.fixture
def db(cluster):
    yield cluster.db
    for name in cluster.db.datasets()["name"]:
        cluster.db.sql(
            "SELECT omics.drop_dataset(name, owner => owner) FROM omics.datasets WHERE name = %s",
            [name],
        )


@pytest.fixture
def rows_on_shards(cluster):
    return lambda: [
        value(url, "SELECT count(*) FROM omics_store.part_row") for url in cluster.shard_urls
    ]


@pytest.fixture
def twins(db):
    """The same matrix, as a local dataset and as a distributed one."""

    def make(n_genes=301, n_samples=24, missing=0.0):
        rng = np.random.default_rng(n_genes)
        values = rng.normal(size=(n_genes, 3)) @ rng.normal(size=(3, n_samples))
        values += rng.normal(5, 1, values.shape)
        values[1:2] = 7
        values[rng.random(values.shape) < missing] = np.nan
        frame = pd.DataFrame(values).rename(index="g{}".format, columns="s{}".format)
        name, options = f"matrix_{next(numbers)}", {"layout": "genes_in_rows"}
        return db.load(frame, name, **options), db.load(
            frame, f"{name}_far", distribute=True, **options
        )

    return make
