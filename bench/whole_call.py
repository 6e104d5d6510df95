"""Times whole calls with default options beside ALTO and TensorLy, for docs/time-to-answer.md.

FOLDER holds counts-NAME.bitif, and dense-NAME-RANK.npy. Run it with OMP_NUM_THREADS=1 and
OPENBLAS_NUM_THREADS=1. Times are CPU seconds.
"""

import argparse
import re
import subprocess
import tempfile
import warnings
from pathlib import Path
from statistics import median

import modeweave as mw
import numpy as np
import tensorly
from markdown_tables import markdown, number, replace_tables
from tensorly import decomposition
from timing import cpu_name, timed

PAGE = Path(__file__).resolve().parents[1] / "docs/time-to-answer.md"
RANK, CLOSE = 16, 0.999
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


def sparse_runs(x, alto, seeds):
    """By seed: the fit over the target, our seconds, times sooner, and an iteration's lead."""
    with tempfile.TemporaryDirectory() as folder:
        mw.write(x, f"{folder}/x.tns")
        for seed in range(seeds):
            theirs = alto_iteration(alto, f"{folder}/x.tns")
            model, ours = timed(mw.cp, x, RANK, seed=seed)
            plain, seconds = timed(mw.cp, x, RANK, max_iters=150, tol=0, seed=seed)
            target = CLOSE * plain.fit
            needed = np.argmax(np.array(plain.history) >= target) + 1
            yield model.fit / target, ours, needed * theirs / ours, 150 * theirs / seconds


def sparse_table(folder, alto, seeds):
    heads = [
        "Runs that reach the fit",
        "Our fit over it",
        "Seconds",
        "Times sooner",
        "An iteration",
    ]
    rows, medians, reached = [["Sparse CP, beside ALTO", *heads]], [], []
    for path in sorted(folder.glob("counts-*.bitif")):
        runs = np.array(list(sparse_runs(mw.read(path), alto, seeds)))
        reached.append(int((runs[:, 0] >= 1).sum()))
        medians.append(np.median(runs, axis=0))
        fit, seconds, *ratios = medians[-1]
        name = path.stem.removeprefix("counts-")
        rows.append(
            [
                name,
                f"{reached[-1]} of {seeds}",
                f"{fit:.3f}",
                f"{seconds:.3f}",
                *map(number, ratios),
            ]
        )
    fit, _, *ratios = np.median(medians, axis=0)
    total = f"{sum(reached)} of {seeds * len(reached)}"
    return markdown([*rows, ["**Median**", total, f"{fit:.3f}", "", *map(number, ratios)]])


def dense_table(folder, seeds):
    rows = [["Beside TensorLy: times sooner (worst fit over theirs)", *DENSE_FITS]]
    ratios = []
    for path in sorted(folder.glob("dense-*-*.npy")):
        (name, rank), a = path.stem.removeprefix("dense-").rsplit("-", 1), np.load(path)
        rows.append([f"{name}, {' x '.join(map(str, a.shape))}, rank {rank}"])
        for ours, theirs, expand in DENSE_FITS.values():
            own, other = [], []
            for seed in range(seeds):
                own.append(timed(ours, a, int(rank), seed=seed))
                if not other or other[0][1] < 1:
                    other.append(timed(theirs, a, int(rank)))
            fit = 1 - np.linalg.norm(expand(other[0][0]) - a) / np.linalg.norm(a)
            ratios.append(median(t for _, t in other) / median(t for _, t in own))
            rows[-1].append(f"{number(ratios[-1])} ({min(m.fit for m, _ in own) / fit:.4f})")
    means = np.exp(np.log(ratios).reshape(-1, len(DENSE_FITS)).mean(axis=0))
    return markdown([*rows, ["**Geometric mean**", *map(number, means)]])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--alto", type=Path, help="the path of ALTO's cpd64")
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    tables = {"dense": dense_table(args.folder, args.seeds)}
    if args.alto:
        tables["least_squares"] = sparse_table(args.folder, args.alto, args.seeds)
    tables["machine"] = f"Measured on {cpu_name()} ({mw._core.devices()[0][2]})."
    print(*tables.values(), sep="\n\n")
    replace_tables(PAGE, tables)


if __name__ == "__main__":
    main()
