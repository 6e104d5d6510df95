"""Whole calls with default options, beside ALTO and TensorLy, in CPU seconds."""

import re
import subprocess
import tempfile
from argparse import Namespace
from statistics import median

import modeweave as mw
import numpy as np
import real_data
import tensorly
from contenders import peer
from markdown_tables import markdown, number
from tensorly import decomposition
from timing import timed

RANK, CLOSE, SEEDS = 16, 0.999, 5
# Ours, TensorLy's best, and the cells of its model.
DENSE_FITS = {
    "CP": (
        mw.cp,
        lambda a, rank: decomposition.parafac(
            a, rank, init="random", random_state=0, linesearch=True
        ),
        tensorly.cp_to_tensor,
    ),
    "Non-negative CP": (
        lambda a, rank, seed: mw.cp(a, rank, nonnegative=True, seed=seed),
        lambda a, rank: decomposition.non_negative_parafac_hals(
            a, rank, init="random", random_state=0
        ),
        tensorly.cp_to_tensor,
    ),
    "Tucker": (
        lambda a, rank, seed: mw.tucker(a, [min(rank, size) for size in a.shape], seed=seed),
        lambda a, rank: decomposition.tucker(a, [min(rank, size) for size in a.shape]),
        tensorly.tucker_to_tensor,
    ),
}


def alto_iteration(alto, path):
    command = [alto, *f"-i {path} -l als -r {RANK} -m 9 -e 1e-300 -x 1".split()]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return median(map(float, re.findall(r"time\(for MTTKRP\): ([\d.]+) s", output)))


def sparse_runs(x, alto):
    """By seed: the fit over the target, our seconds, times sooner, and an iteration's lead."""
    with tempfile.TemporaryDirectory() as folder:
        mw.write(x, f"{folder}/x.tns")
        for seed in range(SEEDS):
            theirs = alto_iteration(alto, f"{folder}/x.tns")
            model, ours = timed(mw.cp, x, RANK, seed=seed)
            plain, seconds = timed(mw.cp, x, RANK, max_iters=150, tol=0, seed=seed)
            target = CLOSE * plain.fit
            needed = np.argmax(np.array(plain.history) >= target) + 1
            yield model.fit / target, ours, needed * theirs / ours, 150 * theirs / seconds


def sparse_cp(args: Namespace) -> str:
    heads = [
        "Runs that reach the fit",
        "Our fit over it",
        "Seconds",
        "Times sooner",
        "An iteration",
    ]
    rows, medians, reached = [["Sparse CP, beside ALTO", *heads]], [], []
    for name, x in real_data.counts(args.data).items():
        runs = np.array(list(sparse_runs(x, peer(args, "alto"))))
        reached.append(int((runs[:, 0] >= 1).sum()))
        medians.append(np.median(runs, axis=0))
        fit, seconds, *ratios = medians[-1]
        rows.append(
            [
                name,
                f"{reached[-1]} of {SEEDS}",
                f"{fit:.3f}",
                f"{seconds:.3f}",
                *map(number, ratios),
            ]
        )
    fit, _, *ratios = np.median(medians, axis=0)
    total = f"{sum(reached)} of {SEEDS * len(reached)}"
    return markdown([*rows, ["**Median**", total, f"{fit:.3f}", "", *map(number, ratios)]])


def dense_cp(args: Namespace) -> str:
    rows = [["Beside TensorLy: times sooner (worst fit over theirs)", *DENSE_FITS]]
    ratios = []
    for name, (a, rank) in real_data.arrays(args.data).items():
        rows.append([f"{name}, rank {rank}"])
        for ours, theirs, expand in DENSE_FITS.values():
            own, other = [], []
            for seed in range(SEEDS):
                own.append(timed(ours, a, rank, seed=seed))
                if not other or other[0][1] < 1:
                    other.append(timed(theirs, a, rank))
            fit = 1 - np.linalg.norm(expand(other[0][0]) - a) / np.linalg.norm(a)
            ratios.append(median(t for _, t in other) / median(t for _, t in own))
            rows[-1].append(f"{number(ratios[-1])} ({min(m.fit for m, _ in own) / fit:.4f})")
    means = np.exp(np.log(ratios).reshape(-1, len(DENSE_FITS)).mean(axis=0))
    return markdown([*rows, ["**Geometric mean**", *map(number, means)]])
