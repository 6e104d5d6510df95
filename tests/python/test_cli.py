import subprocess
import sys
from pathlib import Path

import modeweave as mw
import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, random_dense, sparse


@pytest.fixture
def x(cli):
    tensor = sparse(random_dense((6, 300, 8)))
    mw.write(tensor, "x.tns")
    return tensor


def test_cp_gives_the_librarys_model_in_every_output(cli, x):
    facts = cli.json(
        "cp",
        "x.tns",
        "--rank",
        3,
        "--seed",
        2,
        "--max-iters",
        5,
        "--out",
        "m.npz",
        "--export-splatt",
        "out",
    )
    model = mw.cp(x, 3, seed=2, max_iters=5)
    assert (facts["shape"], facts["nnz"], facts["processes"]) == ([6, 300, 8], x.nnz, 1)
    assert (facts["fit"], facts["iterations"]) == (model.fit, 5)
    np.testing.assert_array_equal(np.loadtxt("out/lambda.mat"), model.weights)
    for mode, factor in enumerate(model.factors):
        np.testing.assert_array_equal(np.loadtxt(f"out/mode{mode + 1}.mat"), factor)
        np.testing.assert_array_equal(mw.load("m.npz").factors[mode], factor)
        top = [int(entry["label"]) for entry in facts["components"][1]["top"][mode]]
        assert top == np.argsort(-np.abs(factor[:, 1]))[:4].tolist()
    resumed = cli.json(
        "cp", "x.tns", "--rank", 3, "--init", "m.npz", "--max-iters", 1, "--dtype", "float32"
    )
    assert resumed["fit"] == pytest.approx(mw.cp(x, 3, init=model, max_iters=1).fit, abs=1e-5)
    assert resumed["fit"] > model.fit


def test_info_gives_each_formats_size(cli, x):
    sizes = cli.json("info", "x.tns")["bytes_per_nonzero"]
    coords = x.to_coo()[0]
    nodes = len(np.unique(coords[:, 0])) + len(np.unique(coords[:, [0, 2]], axis=0))
    blocks = len(np.unique(coords // 128, axis=0))
    expected = {
        "bitif": x.nbytes / x.nnz,
        "coo": 20,
        "csf": 12 + 8 * nodes / x.nnz,
        "hicoo": 11 + 20 * blocks / x.nnz,
    }
    assert sizes == pytest.approx(expected)


def test_stderr_is_quiet_off_a_terminal_unless_verbose(cli, x):
    assert cli.run("cp", "x.tns", "--rank", 2)[2] == ""
    assert "iteration 2: fit" in cli.run("cp", "x.tns", "--rank", 2, "--verbose")[2]


def test_labels_cannot_steer_the_terminal(cli):
    Path("t.csv").write_text("a,b\n\x1b[2J,[red]x\n")
    out = cli.run("cp", "t.csv", "--modes", "a,b", "--rank", 1)[1]
    assert "\x1b" not in out and r"\x1b[2J (1.00)" in out and "[red]x" in out


def test_a_start_with_other_labels_is_refused(cli):
    Path("t.csv").write_text("a,b\nx,y\n")
    cli.json("cp", "t.csv", "--modes", "a,b", "--rank", 1, "--out", "m.npz")
    assert "other labels" in cli.error(
        "cp", "t.csv", "--modes", "b,a", "--rank", 1, "--init", "m.npz"
    )


def test_devices_says_what_is_missing(cli):
    devices = cli.json("devices")
    assert devices["cpu"]["available"] and not devices["fpga"]["available"]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("info nowhere.tns", "nowhere.tns: No such file"),
        ("info nowhere.bitif", "nowhere.bitif: No such file"),
        ("info t.csv", "--modes"),
        ("info x.tns --modes a", "for tables"),
        ("info x.tns --threads 0", "at least 1"),
        ("convert x.tns x.txt", "must end in"),
        ("cp x.tns", "--rank"),
        ("cp x.tns --rank 2 --out nowhere/m.npz", "does not exist"),
        ("cp x.tns --rank 2 --init x.tns", "not a modeweave model"),
        ("cp x.tns --rank 2 --device fpga", "not available"),
    ],
)
def test_bad_usage_gets_one_error(cli, x, args, message):
    assert message in cli.error(*args.split())


@pytest.mark.thorough
def test_the_demo_finds_the_busiest_routes_in_the_flights_table(cli):
    subprocess.run([sys.executable, ROOT / "examples/flights.py", "flights.csv"], check=True)
    facts = cli.json("cp", "flights.csv", "--modes", "carrier,origin,dest,time:hour", "--rank", 6)
    flights = pd.read_csv("flights.csv")
    assert facts["shape"] == [16, 3, 105, 24]
    hubs = flights.groupby(["carrier", "origin"]).size().nlargest(12).index
    for component in facts["components"]:
        assert tuple(top[0]["label"] for top in component["top"][:2]) in hubs
