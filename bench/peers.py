"""Seconds a CP-ALS iteration for the Python peers, each in a process of its own.

Usage: peers.py NAME FILE RANK ITERATIONS
"""

import math
import sys
import time
from contextlib import suppress
from unittest.mock import patch

import modeweave as mw
import numpy as np

# Its defaults take minutes. Of the rates 0.001, 0.01 and 0.1, this gets furthest on flights3.
GCP_OPTIONS = {"maxiters": 5, "rate": 1e-3, "printitn": 0}
GCP_OPTIONS |= {"num_samples_nonzeros_grad": 2000, "num_samples_zeros_grad": 2000}


def time_pyttb(x: mw.SparseTensor, rank: int, iterations: int) -> float:
    """From one iteration's first MTTKRP to the next's, which leaves out its set-up and its end."""
    import pyttb

    clock, mttkrp = [], pyttb.sptensor.mttkrp

    def timed(*arguments: object) -> object:
        clock.append(time.perf_counter())
        if len(clock) > iterations * len(x.shape):
            raise TimeoutError
        return mttkrp(*arguments)

    with patch.object(pyttb.sptensor, "mttkrp", timed), suppress(TimeoutError):
        pyttb.cp_als(x.to_pyttb(), rank, maxiters=iterations + 1, stoptol=0, printitn=0)
    return (clock[-1] - clock[0]) / iterations


def time_pygenten(x: mw.SparseTensor, rank: int, iterations: int) -> float:
    """By its own clock, with the fastest of its MTTKRP methods that suit a CPU."""
    import pygenten

    coords, values = x.to_coo()
    tensor = pygenten.Sptensor(x.shape, coords, values)
    times = []
    for method in (pygenten.MttkrpDefault, pygenten.MttkrpDuplicated, pygenten.MttkrpPerm):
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
    timer = {"pyttb": time_pyttb, "pygenten": time_pygenten}[name]
    print("\nseconds", timer(mw.read(path, traversal="lexicographic"), int(rank), int(iterations)))
