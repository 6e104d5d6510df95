"""Each loss beside pyttb's and GenTen's generalised CP."""

import logging
import math
import multiprocessing
import time
from argparse import Namespace
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import median

import datasets
import modeweave as mw
import numpy as np
from markdown_tables import markdown, number
from peers import GCP_OPTIONS

RANK, SEEDS = 6, 5
EPSILON = 1e-10  # Both peers add this to the model's value.
CLOSE = 1e-3
ADAM_EPOCHS = 2  # Each takes pyttb over a minute, and its default is a thousand.
# The weights, the factors, and the seconds to the end and to come within 0.1% of that end.
Result = tuple[np.ndarray, list[np.ndarray], float, float]


@dataclass
class Case:
    loss: str
    x: np.ndarray | mw.SparseTensor
    has_gaps: bool = False
    delta: float | None = None

    def dense(self) -> np.ndarray:
        if isinstance(self.x, np.ndarray):
            return self.x
        coords, values = self.x.to_coo()
        cells = np.full(self.x.shape, np.nan if self.has_gaps else 0.0)
        cells[tuple(coords.T)] = values
        return cells

    def terms(self, x: np.ndarray, m: np.ndarray) -> np.ndarray:
        if self.loss == "huber":
            error = np.abs(x - m)
            return np.where(error < self.delta, error**2, 2 * self.delta * error - self.delta**2)
        if self.loss == "gamma":
            return x / (m + EPSILON) + np.log(m + EPSILON)
        return (m if self.loss == "poisson" else np.log1p(m)) - x * np.log(m + EPSILON)

    def objective(self, weights: np.ndarray, factors: list[np.ndarray]) -> float:
        """Over every cell that counts, with no sampling."""
        a, b, c = factors
        if isinstance(self.x, np.ndarray):
            return np.nansum(self.terms(self.x, np.einsum("ir,jr,kr->ijk", a * weights, b, c)))
        coords, values = self.x.to_coo()
        m = (a[coords[:, 0]] * b[coords[:, 1]] * c[coords[:, 2]]) @ weights
        if self.has_gaps:
            return self.terms(values, m).sum()
        return (
            sum(np.log1p((b * row) @ c.T).sum() for row in a * weights) - np.log(m + EPSILON).sum()
        )


def flights(columns: list[str], is_binary: bool = False) -> mw.SparseTensor:
    cells = datasets.flights(columns).to_numpy()
    return mw.SparseTensor(cells[:, :-1], np.ones(len(cells)) if is_binary else cells[:, -1])


@cache
def cases(data: Path) -> dict[str, Callable[[], Case]]:
    def pines() -> np.ndarray:
        from tensorly.datasets import load_indian_pines

        return np.ascontiguousarray(load_indian_pines().tensor[::3, ::3, ::2]) / 1000

    def hangzhou() -> np.ndarray:
        from scipy.io import loadmat

        counts = loadmat(data / "hangzhou.mat")["tensor"].astype(float)
        return np.ascontiguousarray(np.where(counts > 0, counts, np.nan))

    routes, planes = ["carrier", "dest", "day"], ["tailnum", "dest", "day"]
    return {
        "Bernoulli, dense: routes": lambda: Case(
            "bernoulli", Case("", flights(routes, True)).dense()
        ),
        "Bernoulli, sparse: planes": lambda: Case("bernoulli", flights(planes, True)),
        "Gamma, dense: Indian Pines": lambda: Case("gamma", pines()),
        "Gamma, sparse with gaps: routes": lambda: Case("gamma", flights(routes), True),
        "Poisson, dense with gaps: Hangzhou": lambda: Case("poisson", hangzhou(), True),
        "Poisson, sparse with gaps: routes": lambda: Case("poisson", flights(routes), True),
        "Huber, dense: Indian Pines": lambda: Case("huber", pines(), delta=0.1),
        "Huber, sparse with gaps: routes": lambda: Case("huber", flights(routes), True, 0.5),
    }


def first_close(seconds: list[float], objectives: list[float]) -> float:
    end = min(objectives)
    return next(s for s, f in zip(seconds, objectives, strict=True) if f <= end + CLOSE * abs(end))


def with_modeweave(case: Case, seed: int) -> Result:
    """With gaps, the default would also learn a prior, which is another objective."""
    plain = {"missing": "unknown", "reg": 0, "validation": 0} if case.has_gaps else {}
    trace = []
    started = time.perf_counter()
    model = mw.cp(
        case.x,
        RANK,
        loss=case.loss,
        huber_delta=case.delta,
        seed=seed,
        **plain,
        progress=lambda _, figure: trace.append((time.perf_counter() - started, -figure)),
    )
    whole = time.perf_counter() - started
    if case.loss == "huber":  # Its figure is 1 less the root of a share of the loss.
        trace = [(seconds, (1 + figure) ** 2) for seconds, figure in trace]
    return model.weights, model.factors, whole, first_close(*zip(*trace, strict=True))


def with_pyttb(case: Case, seed: int) -> Result:
    import pyttb
    from pyttb.gcp.fg_setup import setup
    from pyttb.gcp.handles import Objectives
    from pyttb.gcp.optimizers import LBFGSB, Adam

    logging.disable(logging.WARNING)
    np.random.seed(seed)
    kind = Objectives[case.loss.upper().replace("BERNOULLI", "BERNOULLI_ODDS")]
    loss, gradient, bound = setup(kind, None, case.delta)
    if isinstance(case.x, mw.SparseTensor) and not case.has_gaps:
        x, started = case.x.to_pyttb(), time.perf_counter()
        model, _, info = pyttb.gcp_opt(
            x, RANK, (loss, gradient, bound), Adam(printitn=0, max_iters=ADAM_EPOCHS), printitn=0
        )
        whole, close = (
            time.perf_counter() - started,
            first_close(info["time_trace"], info["f_est_trace"]),
        )
        return model.weights, model.factor_matrices, whole, close
    known = np.asfortranarray(~np.isnan(cells := case.dense()))
    trace = []

    def traced(x: np.ndarray, m: np.ndarray) -> np.ndarray:
        terms = loss(x, m)
        trace.append(
            (
                time.perf_counter() - started,
                terms.sum(where=known) if case.has_gaps else terms.sum(),
            )
        )
        return terms

    x, mask = (
        pyttb.tensor(np.nan_to_num(cells)),
        pyttb.tensor(known * 1.0) if case.has_gaps else None,
    )
    started = time.perf_counter()
    model = pyttb.gcp_opt(x, RANK, (traced, gradient, bound), LBFGSB(), mask=mask, printitn=0)[0]
    whole = time.perf_counter() - started
    return model.weights, model.factor_matrices, whole, first_close(*zip(*trace, strict=True))


def with_genten(case: Case, seed: int) -> Result | None:
    """It has neither gaps nor Huber's loss."""
    if case.has_gaps or case.loss == "huber":
        return None
    import pygenten
    import pyttb

    is_dense = isinstance(case.x, np.ndarray)
    x, solve = (
        (pyttb.tensor(case.x), pygenten.gcp_opt)
        if is_dense
        else (case.x.to_pyttb(), pygenten.gcp_sgd)
    )
    options = {"printitn": 0} if is_dense else GCP_OPTIONS | {"maxiters": 20}
    started = time.perf_counter()
    model, _, history = solve(x, rank=RANK, loss_function_type=case.loss, seed=seed + 1, **options)
    whole, steps = time.perf_counter() - started, [history[n] for n in range(history.size())]
    close = first_close([step.cum_time for step in steps], [step.residual for step in steps])
    return model.weights, model.factor_matrices, whole, close


def measured(fit: Callable, name: str, data: Path, seed: int) -> tuple[float, float, float]:
    case = cases(data)[name]()
    found = fit(case, seed)
    return (case.objective(*found[:2]), *found[2:]) if found else (math.nan,) * 3


def alone(*job: object) -> tuple[float, float, float]:
    """In a process of its own, so that no other library's threads are about."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measured, *job).result()


def losses(args: Namespace) -> str:
    rows = [
        [
            f"Rank {RANK}",
            "Our loss over pyttb's",
            "over GenTen's",
            "Our seconds",
            "pyttb's",
            "GenTen's",
        ]
    ]
    for name in cases(args.data):
        turns = {with_modeweave: SEEDS, with_pyttb: 1, with_genten: 1}
        runs = [
            [alone(fit, name, args.data, seed) for seed in range(n)] for fit, n in turns.items()
        ]
        print(name, runs, flush=True)
        ours, *peers = medians = [list(map(median, zip(*own, strict=True))) for own in runs]
        excess = [
            f"{(ours[0] - peer[0]) / abs(peer[0]):+.2%}".replace("+nan%", "n/a") for peer in peers
        ]
        times = [
            f"{number(whole)} ({number(close)})".replace(" (n/a)", "")
            for _, whole, close in medians
        ]
        rows.append([name, *excess, *times])
    return markdown(rows)


def bernoulli_links(args: Namespace) -> str:
    """A fifth of the links are held out, and set against as many cells that have none."""
    from sklearn.metrics import roc_auc_score

    coords, _ = (whole := mw.read(args.data / "lastfm.tns.gz")).to_coo()
    known, found = np.ravel_multi_index(coords.T, whole.shape), {}
    for seed in range(SEEDS):
        rng = np.random.default_rng(seed)
        hidden = rng.random(len(coords)) < 0.2
        seen, ones = coords[~hidden], coords[hidden]
        x = mw.SparseTensor(seen, np.ones(len(seen)), whole.shape)
        counts = [np.bincount(c, minlength=n) + 0.5 for c, n in zip(seen.T, x.shape, strict=True)]
        scorers = {
            "Bernoulli": mw.cp(x, 16, loss="bernoulli", seed=seed).predict,
            "Least squares": mw.cp(x, 16, seed=seed).predict,
            "Popularity": lambda cells, counts=counts: math.prod(
                n[c] for n, c in zip(counts, cells.T, strict=True)
            ),
        }
        for kind, zeros in {
            "cells at random": rng.integers(0, x.shape, ones.shape),
            "the same links, shuffled": rng.permuted(ones, axis=0),
        }.items():
            zeros = zeros[~np.isin(np.ravel_multi_index(zeros.T, x.shape), known)]
            cells = np.vstack([ones, zeros])
            for name, score in scorers.items():
                auc = roc_auc_score(np.arange(len(cells)) < len(ones), score(cells))
                found.setdefault(kind, {}).setdefault(name, []).append(auc)
    rows = [[kind, *(f"{median(own):.4f}" for own in by.values())] for kind, by in found.items()]
    return markdown([["AUC at rank 16, against", *scorers], *rows])
