"""Runs every code block of the README and the manual, and the examples."""

import os
import re
import subprocess
import sys

import modeweave as mw
import numpy as np
import pandas as pd
import pytest
import scipy.io
from helpers import ROOT, flights, run_python, skewed_counts
from modeweave._tensors import labels

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
TUTORIALS = sorted(ROOT.glob("docs/tutorials/*.md"))
# `make test` is what runs this, and has installed the package already.
PRELUDE = f'make() {{ [[ "$1" = test* ]] || command make -C {ROOT} -o install "$@"; }}\n'


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.M | re.S)


@pytest.fixture
def samples(tmp_path):
    """A folder with the files that the blocks name."""
    rng = np.random.default_rng(0)
    for name, month in (("events.csv", "2024-01"), ("new.csv", "2024-02")):
        team = rng.integers(0, 3, 3000)
        hours = 24 * rng.integers(0, 28, 3000) + 8 * team + rng.integers(0, 8, 3000)
        columns = {
            "user": [f"u{i}" for i in 10 * team + rng.integers(0, 10, 3000)],
            "host": [f"h{i}" for i in 4 * team + rng.integers(0, 4, 3000)],
            "time": pd.Timestamp(month) + pd.to_timedelta(hours, "h"),
        }
        pd.DataFrame(columns).to_csv(tmp_path / name, index=False)
    mw.write(skewed_counts((30, 25, 20), 500), tmp_path / "data.tns")
    truth = mw.tubal.product(rng.random((20, 2, 8)), rng.random((2, 20, 8)))
    np.save(tmp_path / "truth.npy", truth)
    np.save(tmp_path / "cube.npy", np.where(rng.random(truth.shape) < 0.7, truth, np.nan))
    scipy.io.savemat(tmp_path / "video.mat", {"frames": truth})
    return tmp_path


def run_shell(code, folder):
    in_checkout = code.startswith("cmake")
    # With the presets' generator, the compiler cache serves this build too.
    build = {"HOME": str(folder), "CMAKE_GENERATOR": "Ninja"}
    result = subprocess.run(
        ["bash", "-ec", PRELUDE + code],
        cwd=ROOT if in_checkout else folder,
        env=os.environ | (build if in_checkout else {}),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, code + result.stdout + result.stderr


def marked(page):
    builds = any(re.search(r"^(cmake|make (?!test)|pip)", code, re.M) for _, code in blocks(page))
    return pytest.param(page, id=page.name, marks=[pytest.mark.thorough] * builds)


@pytest.mark.parametrize("page", [marked(page) for page in PAGES if blocks(page)])
def test_a_pages_code_blocks_run(page, samples, request):
    if page.name == "gpu.md":
        request.getfixturevalue("gpu")
    program = ""
    for language, code in blocks(page):
        if language == "python":
            program += code
        elif language == "sh":
            run_shell(code, samples)
        elif language == "cmake":  # test_builds.py builds the examples.
            examples = "".join(path.read_text() for path in ROOT.glob("examples/*/CMakeLists.txt"))
            assert all(line in examples for line in code.splitlines())
        elif language == "json":
            assert labels.decode(code.encode(), [2, 2]).modes[0].labels.tolist() == ["al", "bo"]
        else:
            assert language == "text"
    run_python(program, cwd=samples)


@pytest.mark.parametrize("page", TUTORIALS, ids=lambda page: page.name)
def test_a_tutorial_prints_and_draws_what_it_shows(page, tmp_path):
    program, shown = (
        "".join(code for own, code in blocks(page) if own == kind) for kind in ("python", "text")
    )
    assert set(shown.splitlines()) <= set(run_python(program, cwd=tmp_path).splitlines())
    assert (tmp_path / f"{page.stem}.png").exists()


def test_the_site_has_no_broken_link_and_lists_every_public_name(tmp_path):
    subprocess.run(["mkdocs", "build", "--site-dir", tmp_path], cwd=ROOT, check=True)
    listed = re.findall(r'id="(modeweave[\w.]*)"', (tmp_path / "reference.html").read_text())
    surface = (ROOT / "tests/python/surface.txt").read_text()
    assert set(re.findall(r"^modeweave\.[\w.]+$", surface, re.M)) - set(listed) == set()
    assert "Lexington" in (tmp_path / "search/search_index.json").read_text()


def test_the_manuals_table_of_back_ends_is_the_engines():
    rows = [
        f"| {name[0].upper() + name[1:]} | yes | {' | '.join('yes' if x else 'no' for x in able)} |"
        for name, *able in mw._core.support()
    ]
    table = "\n".join(["| Work | CPU | MPI | CUDA | FPGA |", "|---|---|---|---|---|", *rows])
    assert table + "\n\n" in (ROOT / "docs/limits.md").read_text(), table


def run_example(name, folder):
    return subprocess.check_output(
        [sys.executable, ROOT / "examples" / name], cwd=folder, text=True
    )


@pytest.mark.thorough
def test_the_daily_job_example_scores_and_takes_in_each_day(tmp_path):
    out = subprocess.check_output([ROOT / "examples/daily_job.sh"], cwd=tmp_path, text=True)
    assert out.count("Took in") == 3 and out.splitlines()[-3].split()[0] == "ATL"
    alerts = pd.read_csv(tmp_path / "alerts-2013-02-03.csv")
    assert alerts.observed.sum() == len(pd.read_csv(tmp_path / "2013-02-03.csv")) > 700


@pytest.mark.thorough
def test_the_gaps_example_beats_the_mean(tmp_path):
    model, mean = map(float, re.findall(r"([\d.]+) minutes", run_example("fill_gaps.py", tmp_path)))
    assert model < 0.7 * mean


@pytest.mark.thorough
def test_the_power_method_finds_the_weight_of_a_rank_one_model(tmp_path):
    x = mw.from_frame(flights(), modes=["carrier", "dest", "time:hour"])
    weight = float(run_example("power_method.py", tmp_path).split()[1])
    assert weight == pytest.approx(mw.cp(x, 1).weights[0], rel=1e-3)
