"""Small dense problems that trap plain ALS, and dense arrays with gaps, beside TensorLy."""

import math
import time
from argparse import Namespace
from contextlib import suppress
from functools import partial
from statistics import median
from typing import Any

import modeweave as mw
import numpy as np
import scipy.io
import tensorly as tl
from markdown_tables import markdown, number
from tensorly.decomposition import parafac
from timing import race


def outer(factors: list[np.ndarray]) -> np.ndarray:
    return np.ascontiguousarray(tl.cp_to_tensor((None, factors)))


def collinear(seed: int) -> np.ndarray:
    """Rank 5 with cosines of 0.9 in every mode, and 0.1% of noise."""
    rng = np.random.default_rng(seed)
    mixing = np.linalg.cholesky(0.9 + 0.1 * np.eye(5)).T
    truth = outer([np.linalg.qr(rng.standard_normal((60, 5)))[0] @ mixing for _ in range(3)])
    noise = rng.standard_normal(truth.shape)
    return truth + 1e-3 * noise * np.linalg.norm(truth) / np.linalg.norm(noise)


def seconds_to_fit(target: float, fit: Any) -> float:
    """`fit` takes a function to call with each iteration's fit."""

    def note(found: float) -> None:
        if found >= target:
            raise StopIteration

    started = time.perf_counter()
    with suppress(StopIteration):
        fit(note)
        return math.inf
    return time.perf_counter() - started


def traps(args: Namespace) -> str:
    rows = [["Problem", "Seeds that succeed", "Seconds", "TensorLy's seeds", "TensorLy's seconds"]]
    problems = {"Cosines of 0.9, rank 5, to 0.999": ([collinear(s) for s in range(20)], 5, 0.999)}
    x = scipy.io.loadmat(args.data / "aminoacids.mat", squeeze_me=True)["X"]["data"].item()
    problems["Amino acids, rank 3, to 0.9748"] = ([np.ascontiguousarray(x, float)] * 100, 3, 0.9748)
    for name, (arrays, rank, target) in problems.items():
        good, ours, theirs = 0, [], []
        for seed, x in enumerate(arrays):

            def peer(note: Any, x: np.ndarray = x, seed: int = seed, rank: int = rank) -> None:
                options = {"n_iter_max": 2000, "tol": 1e-9, "linesearch": True, "init": "random"}
                parafac(
                    x,
                    rank,
                    random_state=seed,
                    return_errors=True,
                    callback=lambda _, e: note(1 - e),
                    **options,
                )

            def fit(note: Any, x: np.ndarray = x, seed: int = seed, rank: int = rank) -> None:
                mw.cp(x, rank, seed=seed, threads=1, progress=lambda _, found: note(found))

            good += mw.cp(x, rank, seed=seed).fit >= target
            ours.append(seconds_to_fit(target, fit))
            theirs.append(seconds_to_fit(target, peer))
        reached = sum(map(math.isfinite, theirs))
        rows.append(
            [
                name,
                f"{good} of {len(arrays)}",
                f"{median(ours):.4f}",
                str(reached),
                f"{median(theirs):.4f}",
            ]
        )
    return markdown(rows)


def iteration(x: np.ndarray, rank: int, **options: Any) -> float:
    ends: list[float] = []
    note = lambda *_: ends.append(time.perf_counter())  # noqa: E731
    mw.cp(x, rank, max_iters=12, starts=1, threads=1, progress=note, **options)
    return float(np.median(np.diff(ends)))


def dense_gaps(_: Namespace) -> str:
    header = ["Whole, ms", "0.4% NaN, times that", "10% NaN", "10% NaN, `tol=0`"]
    rows = [["An iteration", *header, "30 iterations with 10% NaN, s", "TensorLy's, s"]]
    rng = np.random.default_rng(0)
    for shape, rank in (((200, 200, 200), 16), ((145, 145, 200), 5), ((64, 12, 10, 60), 4)):
        x = outer([rng.standard_normal((size, rank + 3)) for size in shape])
        few, many = (np.where(rng.random(shape) < share, np.nan, x) for share in (0.004, 0.1))
        unknown = {"missing": "unknown", "goal": "prediction"}
        cases = [(x, {}), (few, unknown), (many, unknown), (many, unknown | {"tol": 0})]
        rounds = [
            [iteration(a, rank, **{"tol": 1e-12} | kind) for a, kind in cases] for _ in range(3)
        ]
        ratios = [median(times[i] / times[0] for times in rounds) for i in (1, 2, 3)]
        ours = partial(mw.cp, many, rank, tol=0, max_iters=30, threads=1, **unknown)
        theirs = partial(
            parafac,
            np.nan_to_num(many),
            rank,
            mask=1.0 - np.isnan(many),
            n_iter_max=30,
            tol=0,
            init="random",
        )
        whole = race({"ours": ours, "theirs": theirs}, rounds=3, patience=3)
        name = f"{' x '.join(map(str, shape))}, rank {rank}"
        rows.append(
            [name, *map(number, [1e3 * median(t[0] for t in rounds), *ratios, *whole.values()])]
        )
    return markdown(rows)
