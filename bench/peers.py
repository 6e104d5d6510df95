"""Seconds a CP-ALS iteration for the Python peers, each in a process of its own.

Usage: peers.py NAME FILE RANK ITERATIONS
"""

import math
import sys
import time
from collections.abc import Callable

import modeweave as mw
import numpy as np

DENSE_CELL_LIMIT = 3e8
# Its defaults take minutes. Of the rates 0.001, 0.01 and 0.1, this gets furthest on flights3.
GCP_OPTIONS = {"maxiters": 5, "rate": 1e-3, "printitn": 0}
GCP_OPTIONS |= {"num_samples_nonzeros_grad": 2000, "num_samples_zeros_grad": 2000}


def per_iteration(fit: Callable[[int], object], iterations: int) -> float:
    """A first run, where there is time for one, pays for late imports."""
    if iterations > 1:
        fit(1)
    started = time.perf_counter()
    fit(iterations)
    return (time.perf_counter() - started) / iterations


def time_pyttb(x: mw.SparseTensor, rank: int, iterations: int) -> float:
    import pyttb

    coords, values = x.to_coo()
    tensor = pyttb.sptensor(coords, values[:, None], x.shape)
    return per_iteration(
        lambda n: pyttb.cp_als(tensor, rank, maxiters=n, stoptol=0, printitn=0), iterations
    )


def time_tensorly(x: mw.SparseTensor, rank: int, iterations: int) -> float:
    """On the dense array, where that fits in memory."""
    from tensorly.decomposition import parafac

    if math.prod(x.shape) > DENSE_CELL_LIMIT:
        return math.nan
    coords, values = x.to_coo()
    dense = np.zeros(x.shape)
    dense[tuple(coords.T)] = values
    return per_iteration(
        lambda n: parafac(dense, rank, n_iter_max=n, init="random", tol=0), iterations
    )


def time_pygenten(x: mw.SparseTensor, rank: int, iterations: int) -> float:
    """By its own clock, with the faster of its default MTTKRP and its sorted one."""
    import pygenten

    coords, values = x.to_coo()
    tensor = pygenten.Sptensor(x.shape, coords, values)
    times = []
    for method in (pygenten.MttkrpDefault, pygenten.MttkrpPerm):
        options = {"maxiters": iterations, "tol": 0, "printitn": 0, "mttkrp_method": method}
        history = pygenten.cp_als(tensor, rank=rank, **options)[2]
        clock = [history.getEntry(i).cum_time for i in range(1, history.size())]
        times.append(float(np.mean(np.diff(clock))))
    return min(times)


def genten_gcp(x: mw.SparseTensor, rank: int) -> tuple[float, float]:
    """Its seconds for a Poisson model, by Adam on sampled cells, and its log-likelihood."""
    import pygenten

    coords, counts = x.to_coo()
    tensor = pygenten.Sptensor(x.shape, coords, counts)
    started = time.perf_counter()
    model = pygenten.gcp_sgd(tensor, rank=rank, type="poisson", **GCP_OPTIONS)[0]
    seconds = time.perf_counter() - started
    weights, factors = np.array(model.weights), [np.array(model[m]) for m in range(len(x.shape))]
    rates = math.prod(f[i] for f, i in zip(factors, coords.T, strict=True)) @ weights
    return seconds, counts @ np.log(rates + 1e-10) - math.prod(
        f.sum(axis=0) for f in factors
    ) @ weights


if __name__ == "__main__":
    name, path, rank, iterations = sys.argv[1:]
    if name == "GCP":
        print("\nGCP", *genten_gcp(mw.read(path, traversal="lexicographic"), int(rank)))
        sys.exit()
    timer = {"pyttb": time_pyttb, "TensorLy": time_tensorly, "pygenten": time_pygenten}[name]
    print("\nseconds", timer(mw.read(path, traversal="lexicographic"), int(rank), int(iterations)))
