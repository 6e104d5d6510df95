"""Switches off each heuristic of the search in turn, and counts the tensors that it helps.

FOLDER holds counts-NAME.bitif (absent cells are zeros), values-NAME.bitif (they are unknown) and
dense-NAME.npy. A heuristic helps a tensor if, over the seeds, the result is worse without it, or
as good but a fifth slower. It harms one if the same holds the other way round.
"""

import argparse
import os
import time
import warnings
from collections import defaultdict
from pathlib import Path

import modeweave as mw
import numpy as np

LEAST_SQUARES = [
    "extrapolation",
    "float32",
    "starts",
    "signed_starts",
    "isolate_mean",
    "free_redundant",
]
LEAST_SQUARES += ["widening", "wide_core", "compression"]
COMPLETION = ["extrapolation", "float32", "starts", "hold_out", "overfitting_stop"]
COMPLETION += ["restart_dead", "restart_weakest", "spectral_start", "weak_penalty_start"]
COMPLETION += ["signed_starts", "label_scales", "abandon_attempts"]
POISSON = ["extrapolation", "merge_and_split", "perturbation", "abandon_attempts"]
SLOWER = 1.2


def tasks(path):
    """Each is a name, heuristics, a fit that gives a score, and the least change that counts."""
    kind = path.name.split("-")[0]
    x = np.load(path) if kind == "dense" else mw.read(path)

    def fit(rank, seed, data=x, **options):
        return mw.cp(data, rank, seed=seed, threads=1, progress=False, **options)

    def held_out(seed):
        coords, values = x.to_coo()
        known = np.random.default_rng(seed).random(len(values)) < 0.8
        train = mw.SparseTensor(coords[known], values[known], x.shape)
        errors = fit(8, seed, train, missing="unknown").predict(coords[~known]) - values[~known]
        return -np.log(np.mean(errors**2)) / 2

    def per_event(seed):
        return fit(8, seed, loss="poisson").log_likelihood / x.to_coo()[1].sum()

    if kind == "counts":
        yield "ALS", [*LEAST_SQUARES, "large_cells"], lambda seed: np.log(fit(16, seed).fit), 1e-3
        yield "Poisson", POISSON, per_event, 1e-3
    elif kind == "values":
        yield "completion", COMPLETION, held_out, 5e-3
    else:
        has_gaps = np.isnan(x).any()
        options = {"missing": "unknown" if has_gaps else "zero"}
        if has_gaps:
            plain = options | {"reg": 0, "validation": 0}
            yield (
                "no prior",
                ["annealing"],
                lambda seed: -np.log(1 - fit(4, seed, **plain).fit),
                1e-3,
            )
        own = ("completion", COMPLETION) if has_gaps else ("ALS", LEAST_SQUARES)
        yield *own, lambda seed: -np.log1p(-fit(4, seed, **options).fit), 1e-3


def measure(score, without, seeds):
    os.environ["MODEWEAVE_WITHOUT"] = without
    started = time.process_time()
    return np.mean([score(seed) for seed in range(seeds)]), time.process_time() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    helps, harms = defaultdict(set), defaultdict(set)
    for path in sorted(args.folder.iterdir()):
        for task, heuristics, score, least in tasks(path):
            measure(score, "", 1)  # The first run pays for new pages.
            base, seconds = measure(score, "", args.seeds)
            for name in heuristics:
                other, spent = measure(score, name, args.seeds)
                gain, speedup = base - other, spent / seconds
                print(f"{path.stem} {task} {name}: gain {gain:+.4f}, {speedup:.2f} times sooner")
                is_even = abs(gain) <= least
                helps[name] |= (
                    {path.stem} if gain > least or (is_even and speedup > SLOWER) else set()
                )
                harms[name] |= (
                    {path.stem} if gain < -least or (is_even and speedup < 1 / SLOWER) else set()
                )
    print("\n| Heuristic | Helps | Harms |\n|---|---|---|")
    for name in helps:
        print(f"| {name} | {len(helps[name])} | {len(harms[name])} |")


if __name__ == "__main__":
    main()
