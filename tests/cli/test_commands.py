import io
import os
import pty
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from pgomics.cli.commands import COMMANDS
from tests.support import wait_until


def table(finished):
    return pd.read_csv(io.StringIO(finished.out), sep="\t")


@pytest.mark.parametrize("command", sorted(set(COMMANDS) - {"psql"}))
def test_every_command_has_help(run, command):
    assert f"Usage: pgomics {command} " in run(f"{command} --help").out


def test_help_lists_every_command_and_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "pgomics", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "psycopg", "rich.console"}
    assert set(COMMANDS) <= {line.split()[0] for line in done.stdout.splitlines() if line}


def test_correlate_and_pca_agree_with_numpy(run, study, frame):
    pairs = table(run("correlate cli_study --method spearman --genes g1,g2 --genes g3"))
    expected = frame.T.corr("spearman")
    assert len(pairs) == 3
    np.testing.assert_allclose(
        pairs["r"], [expected.loc[a, b] for a, b in pairs[["a", "b"]].values]
    )
    scores = table(run("pca cli_study -k 2 --show scores")).set_index("sample")
    u, s, _ = np.linalg.svd((frame.T - frame.T.mean()).to_numpy())
    np.testing.assert_allclose(scores.abs(), np.abs(u[:, :2] * s[:2]))


def test_analyses_give_the_rows_of_their_functions(run, db, study, tmp_path):
    (tmp_path / "sets.gmt").write_text("low\t\tg0\tg1\tg2\nhigh\t\tg28\tg29\n")
    (tmp_path / "genes.txt").write_text("g0\r\ng1\r\n")
    run("load-gene-sets sets.gmt --name cli_sets")
    run("pca cli_study -k 3 --model cli_model")
    for command, expected in {
        "neighbors cli_study g4 -k 3": study.neighbors("g4", 3),
        "correlate-trait cli_study age": study.correlate_trait("age"),
        "nlq cli_study --genes @genes.txt": study.nlq(["g0", "g1"]),
        "svd cli_study -k 1": study.svd(1),
        "pca-loadings cli_model": db.pca_loadings("cli_model"),
        "pca-project cli_model cli_study": db.pca_project("cli_model", "cli_study"),
        "quantize cli_study --levels 4": study.quantize(4),
        "all-biclusters cli_study constant --levels 3": study.all_biclusters("constant", levels=3),
        "enrich cli_study @genes.txt cli_sets": study.enrich(["g0", "g1"], "cli_sets"),
    }.items():
        found, numbers = table(run(command)), expected.select_dtypes("number").astype(float)
        assert list(found) == list(expected), command
        assert len(found) > 0, command
        np.testing.assert_allclose(found[list(numbers)], numbers, err_msg=command)


def test_from_a_file_to_a_derived_dataset_and_back(run, frame, tmp_path):
    frame.rename_axis("gene").to_csv("matrix.csv")
    (tmp_path / "sheet.csv").write_text("id;group;dose\ns0;a;0,5\ns1;a;2,5\ns2;b;2,5\ns3;a;7\n")
    assert "30 genes × 12 samples" in run("load matrix.csv --name cli_loaded").out
    assert "lacks 8 samples" in run("annotate cli_loaded --sample-sheet sheet.csv").err
    conditions = """--where-samples group=a --where-samples dose=2.5 --where-samples dose=7"""
    run(f"derive cli_derived cli_loaded --transform log2 --pseudocount 0 {conditions}")
    exported = table(run("export cli_derived")).set_index("gene")
    pd.testing.assert_frame_equal(exported, np.log2(frame[["s1", "s3"]]), check_names=False)
    run("drop cli_derived")
    names = set(table(run("datasets"))["name"])
    assert names & {"cli_loaded", "cli_derived"} == {"cli_loaded"}


@pytest.mark.parametrize(
    ("command", "code", "message"),
    [
        ("corelate", 2, "No such command"),
        ("correlate cli_study --top-k many", 2, "--top-k"),
        ("correlate cli_study --top-k 0", 2, "at least 1"),
        ("correlate cli_study -o no/pairs.tsv", 2, 'there is no folder "no"'),
        ("correlate cli_study --genes @absent.txt", 1, "absent.txt"),
        ("correlate cli_stdy", 3, '"cli_study"'),
        ("correlate cli_study --max-pairs 5", 6, "pass --max-pairs 435"),
        ("derive cli_study cli_study --where-samples age", 2, "KEY=VALUE"),
        ("export cli_study -f graphml", 2, "no pairs"),
        ("export cli_study -o m.h5ad", 2, "cannot write a .h5ad file"),
        ("drop-annotation cli_study sex", 3, '"group", "age"'),
        ("annotate cli_study", 2, "Pass --sample-sheet or --symbols."),
        ("load absent.csv", 3, "does not exist"),
        ("load bad.csv", 4, "Pass --missing ND "),
        ("load bad.csv --missing ND --name cli_study", 5, "--replace"),
        ("report cli_study --color sex", 3, '"group", "age"'),
        ("datasets --url host=./absent", 9, "Check the URL"),
        ("sql 'SET statement_timeout = 1; SELECT pg_sleep(5)'", 11, "timeout"),
    ],
)
def test_mistakes_get_a_message_and_a_code(run, study, tmp_path, command, code, message):
    (tmp_path / "bad.csv").write_text("gene,a,b\nx,1,2\ny,ND,3\nz,4,5\n")
    finished = run(command.replace("./absent", str(tmp_path / "absent")), code)
    assert message in finished.err
    assert finished.out == ""


def test_a_misspelt_name_gets_the_nearest_however_old(run, store):
    for name in ("cli_leukemia", *(f"cli_later{n}" for n in range(5))):
        store(np.eye(2), name=name)
    assert 'include "cli_leukemia"' in run("genes cli_leukaemia", 3).err


def test_annotations_are_retyped_and_dropped(run, store):
    ds = store(np.eye(2))
    ds.annotate_samples(pd.Series([5, 7], ["s0", "s1"], name="dose"))
    run(f"set-annotation-type {ds.name} dose categorical")
    assert ds.annotations()["type"].tolist() == ["categorical"]
    run(f"drop-annotation {ds.name} dose")
    assert ds.annotations().empty


def test_hints_name_commands_in_place_of_sql_functions(run, store):
    ds = store(np.arange(12).reshape(4, 3) ** 4)
    assert "pgomics derive with --transform 'median" in run(f"pca {ds.name} -k 1").err


def test_a_server_without_plpython_gives_the_same_rows(
    run, study, store, frame, hosted_db, hosted_url
):
    store(frame, name="cli_study", on=hosted_db)
    hosted = table(run(f'correlate cli_study --url "{hosted_url}"'))
    pd.testing.assert_frame_equal(hosted, table(run("correlate cli_study")))


def test_pipes(spawn, store):
    load = spawn("load - --name cli_piped", stdin=subprocess.PIPE)
    assert b"2 genes" in load.communicate(b"gene,a,b\nx,1,2\ny,3,4\n")[0]
    ds = store(np.random.default_rng(0).normal(size=(300, 5)))
    with spawn(f"correlate {ds.name}") as reader_leaves:
        assert reader_leaves.stdout.readline() == b"a\tb\tr\tn\tp\n"
        reader_leaves.stdout.close()
        assert (reader_leaves.stderr.read(), reader_leaves.wait()) == (b"", 141)


def test_a_terminal_shows_progress_and_ctrl_c_cancels_on_the_server(spawn, store, sql, tmp_path):
    ds = store(np.random.default_rng(0).normal(size=(2000, 100)))
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "PGAPPNAME": "interrupted"}
    command = f"pca-parallel-analysis {ds.name} --permutations 10000 -o rows.tsv"
    process = spawn(command, stderr=terminal, env=environment)
    os.close(terminal)
    shown = b""
    while b"%" not in shown:
        shown += os.read(screen, 4096)
    running = "SELECT FROM pg_stat_activity WHERE application_name = 'interrupted'"
    assert sql.execute(running).rowcount == 1
    process.send_signal(signal.SIGINT)
    assert process.wait(30) == 130
    wait_until(lambda: not sql.execute(running).rowcount, 10)
    os.close(screen)
    assert list(tmp_path.iterdir()) == []
