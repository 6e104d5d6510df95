"""CP over MPI, and past the memory's size."""

import json
import resource
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import Any

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.csv
from datasets import CACHE
from markdown_tables import markdown, number

ROOT = Path(__file__).resolve().parents[1]
PARTITION = ROOT / "build/test/bench/native/modeweave_partition"
ITERATIONS, ROUNDS = 10, 3
# Runs the command line, and leaves its peak memory in a folder.
MEASURED = """
import os, pathlib, re, sys
from modeweave._cli import main
status = main(sys.argv[2:])
peak = re.search(r"VmHWM:\\s+(\\d+)", pathlib.Path("/proc/self/status").read_text())[1]
pathlib.Path(sys.argv[1], str(os.getpid())).write_text(peak)
sys.exit(status)
"""
IN_MEMORY = """
import pickle, sys, time, modeweave as mw
x = pickle.loads(pickle.dumps(mw.read(sys.argv[1])))
started = time.perf_counter()
model = mw.cp(x, 16, tol=0, max_iters=int(sys.argv[2]))
print(time.perf_counter() - started, model.fit)
"""


def command(args: Sequence[object], processes: int = 1, cap: int = 0) -> dict[str, Any]:
    """The command's JSON, with its whole time and its largest process's peak memory."""

    def limit() -> None:
        resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))

    launcher = [Path(sys.executable).with_name("mpiexec"), "-n", processes] if processes > 1 else []
    with tempfile.TemporaryDirectory() as folder:
        words = map(str, [*launcher, sys.executable, "-c", MEASURED, folder, *args, "--json"])
        started = time.perf_counter()
        output = subprocess.check_output(list(words), preexec_fn=limit if cap else None)
        wall = time.perf_counter() - started
        peak = max(int(path.read_text()) for path in Path(folder).iterdir())
    return json.loads(output) | {"wall": wall, "peak": 1024 * peak}


def fit(path: Path, rank: int, iterations: int = ITERATIONS) -> list[object]:
    return ["cp", path, "--rank", rank, "--tol", 0, "--max-iters", iterations]


def processes(_: Namespace) -> str:
    trigrams = datasets.tns_path("trigrams", CACHE)
    rows = [["Trigrams, from .tns", "One process, s", "Two, s", "Speed-up"]]
    for rank in (16, 32):
        args = [*fit(trigrams, rank, 5 * ITERATIONS), "--threads", 1]
        runs = [[command(args, count) for count in (1, 2)] for _ in range(ROUNDS)]
        for name, key in (("the fit", "seconds"), ("the whole command", "wall")):
            one, two = (median(pair[side][key] for pair in runs) for side in (0, 1))
            rows.append([f"Rank {rank}, {name}", number(one), number(two), number(one / two)])
    return markdown(rows)


def traffic(_: Namespace) -> str:
    header = ["Busiest over the mean", "MB an iteration", "Peak MB", "Of one process's"]
    rows = [["Tensor, rank 16", "Processes", *header]]
    for name in ("trigrams", "skewed"):
        args = [*fit(datasets.tns_path(name, CACHE), 16, 2), "--threads", 1]
        alone = command(args)
        for facts in (alone, command(args, 2), command(args, 4)):
            loads = facts.get("process_nnz", [1])
            rows.append(
                [
                    *(name, str(len(loads)), f"{max(loads) / np.mean(loads):.3f}"),
                    number(facts.get("exchanged_bytes", 0) / 2e6),
                    *(number(facts["peak"] / 1e6), f"{facts['peak'] / alone['peak']:.0%}"),
                ]
            )
    return markdown(rows)


def projection(_: Namespace) -> str:
    header = ["Busiest over the mean", "MB an iteration", "MB a process"]
    rows = [["Projected, rank 16", "Processes", "Grid", *header]]
    counts = [4, 64, 1024]
    for name in ("trigrams", "skewed"):
        output = subprocess.check_output(
            [PARTITION, datasets.tns_path(name, CACHE), *map(str, counts)]
        )
        for processes, found in zip(counts, map(json.loads, output.splitlines()), strict=True):
            megabytes = 2 * found["borrowed"] * 16 * 8 / 1e6
            rows.append(
                [
                    *(name, f"{processes:,}", " x ".join(found["grid"].split()) or "none"),
                    f"{found['busiest'] * processes / found['nnz']:.3f}",
                    *(number(megabytes), number(megabytes / processes)),
                ]
            )
    return markdown(rows)


def write_hundred_million(path: Path) -> None:
    """Distinct cells in no order, with values that need all of float64."""
    shape, chunk = (100_000, 50_000, 5_000), 10**7
    rng = np.random.default_rng(0)
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter=" ")
    with path.open("wb") as file:
        for part in range(10):
            draws = np.unique(rng.integers(0, np.prod(shape) // 10, chunk + 1000))
            coords = np.unravel_index(10 * rng.permutation(draws)[:chunk] + part, shape)
            columns = [*(index + 1 for index in coords), rng.random(chunk)]
            pyarrow.csv.write_csv(pa.table(columns, list("ijkv")), file, options)


def past_memory(_: Namespace) -> str:
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        text, stored = Path(folder, "x.tns"), Path(folder, "x.bitif")
        write_hundred_million(text)
        free = command(["convert", text, stored])
        cap = free["file_bytes"] // 4
        capped = command(["convert", text, stored, "--memory", "128M"], cap=cap)
        assert (capped["nnz"], capped["file_bytes"]) == (10**8, free["file_bytes"])
        mapped, held = [], []
        for _ in range(ROUNDS):
            facts = command(fit(stored, 16, 3), cap=cap)
            seconds, same_fit = subprocess.check_output(
                [sys.executable, "-c", IN_MEMORY, stored, "3"]
            ).split()
            assert float(same_fit) == facts["fit"]
            mapped.append(facts["seconds"] / 3)
            held.append(float(seconds) / 3)
    rows = [[f"100 million nonzeros, a .bitif of {4 * cap / 1e6:,.0f} MB", "In memory, s"]]
    rows[0] += [f"Capped at {cap / 1e6:,.0f} MB, s", "Ratio"]
    for name, fast, slow in (
        ("`convert`; capped, with `--memory 128M`", free["wall"], capped["wall"]),
        ("A CP iteration at rank 16", median(held), median(mapped)),
    ):
        rows.append([name, number(fast), number(slow), number(slow / fast)])
    return markdown(rows)
