"""Poisson, non-negative and Tucker fits beside pyttb and TensorLy, and their memory."""

import math
import subprocess
import sys
import time
from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from statistics import median
from typing import Any

import datasets
import modeweave as mw
import numpy as np
import pyttb
from markdown_tables import markdown, number
from tensorly.decomposition import non_negative_parafac_hals, tucker

RANK, ROUNDS = 8, 3
PEAK = """
import re, sys, time, numpy as np, modeweave as mw
rng = np.random.default_rng(0)
x = mw.SparseTensor(rng.integers(0, 10**5, (10**6, 3)), rng.integers(1, 9, 10**6), [10**5] * 3)
started = time.perf_counter()
iterations = eval(sys.argv[1]).iterations
kilobytes = re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1]
print((time.perf_counter() - started) / iterations, int(kilobytes) * 1024e-6)
"""
Fit = Callable[[], Any]


def flights(columns: list[str]) -> mw.SparseTensor:
    cells = datasets.flights(columns).to_numpy()
    return mw.SparseTensor(cells[:, :-1], cells[:, -1])


def timed(fit: Fit) -> tuple[float, Any]:
    started = time.perf_counter()
    result = fit()
    return time.perf_counter() - started, result


def log_likelihood(x: mw.SparseTensor, model: pyttb.ktensor) -> float:
    coords, counts = x.to_coo()
    factors = model.factor_matrices
    rates = math.prod(f[i] for f, i in zip(factors, coords.T, strict=True)) @ model.weights
    return counts @ np.log(rates) - math.prod(f.sum(axis=0) for f in factors) @ model.weights


def stop_at(target: float, fit: Callable[..., Any]) -> None:
    def check(_: int, found: float) -> None:
        if found >= target:
            raise StopIteration

    with suppress(StopIteration):
        fit(progress=check)


def poisson_pyttb(_: Namespace) -> str:
    """Both start alike. Each one's time is to come within 0.1% of where pyttb's defaults end."""
    header = ["pyttb's", "Ours", "Whole fit, s: pyttb; ours", "To the target, s"]
    rows = [[f"Log-likelihood, rank {RANK}", *header, "Times sooner"]]
    for columns in (["carrier", "origin", "dest", "hour"], ["carrier", "dest", "day"]):
        x = flights(columns)
        rng = np.random.default_rng(0)
        start = [np.asfortranarray(rng.random((size, RANK))) for size in x.shape]
        theirs = partial(pyttb.cp_apr, x.to_pyttb(), RANK, init=pyttb.ktensor(start), printitn=0)
        ours = partial(mw.cp, x, RANK, loss="poisson", init=start, progress=False)
        whole, (last, _, _) = timed(theirs)
        best, model = log_likelihood(x, last), ours()
        target = best - 1e-3 * abs(best)
        stepped, their_steps = pyttb.ktensor(start), 0
        while their_steps == 0 or log_likelihood(x, stepped) < target:
            their_steps += max(1, their_steps // 8)
            stepped = theirs(maxiters=their_steps)[0]
        their_steps -= their_steps // 9  # Its last stride may have overshot.
        reached = model.log_likelihood >= target
        pair = (partial(theirs, maxiters=their_steps), partial(stop_at, target, ours))
        times = [[timed(fit)[0] for fit in (*pair, ours)] for _ in range(ROUNDS)]
        slow, fast, all_ours = map(median, zip(*times, strict=True))
        rows.append(
            [
                *(" x ".join(columns), number(best), number(model.log_likelihood)),
                *(f"{number(whole)}; {all_ours:.3f}", f"{number(slow)}; {fast:.3f}"),
                number(slow / fast) if reached else "never",
            ]
        )
    return markdown(rows)


def other_fits(_: Namespace) -> str:
    x = flights(["carrier", "dest", "day"])
    dense, ranks = x.to_scipy().toarray(), [RANK] * 3
    rng = np.random.default_rng(0)
    start = [rng.random((size, RANK)) for size in x.shape]
    contenders: dict[str, Fit] = {
        "Non-negative CP": lambda: mw.cp(x, RANK, nonnegative=True, init=start).to_tensorly(),
        "TensorLy's HALS": lambda: non_negative_parafac_hals(
            dense, RANK, init=(np.ones(RANK), [factor.copy() for factor in start])
        ),
        "Tucker": lambda: mw.tucker(x, ranks).to_tensorly(),
        "TensorLy's Tucker": lambda: tucker(dense, ranks),
        "pyttb's Tucker": lambda: pyttb.tucker_als(x.to_pyttb(), ranks, printitn=0)[0],
    }
    runs = [{name: timed(fit) for name, fit in contenders.items()} for _ in range(ROUNDS)]
    rows = [[f"carrier x dest x day, rank {RANK}", "Fit", "Seconds"]]
    for name, (_, model) in runs[0].items():
        rebuilt = model.double() if "pyttb" in name else model.to_tensor()
        fit = 1 - np.linalg.norm(dense - rebuilt) / np.linalg.norm(dense)
        rows.append([name, f"{fit:.5f}", f"{median(run[name][0] for run in runs):.3f}"])
    return markdown(rows)


def model_memory(_: Namespace) -> str:
    rows = [["A million nonzeros in 100,000^3, rank 16", "Seconds an iteration", "Peak MB"]]
    for name, call in {
        "Least squares": "mw.cp(x, 16, max_iters=5)",
        "Non-negative": "mw.cp(x, 16, max_iters=5, nonnegative=True)",
        "Poisson": "mw.cp(x, 16, max_iters=5, loss='poisson')",
        "Completion": "mw.cp(x, 16, max_iters=20, missing='unknown')",
        "Tucker, 16 a mode": "mw.tucker(x, 16, max_iters=5)",
    }.items():
        figures = subprocess.check_output([sys.executable, "-c", PEAK, call]).split()
        rows.append([name, *(number(float(figure)) for figure in figures)])
    return markdown(rows)
