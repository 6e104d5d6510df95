"""Times an iteration of each model beside another install's. The target is at most 5% slower."""

import argparse
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import datasets
from datasets import CACHE
from timing import cpu_name

MOST_SLOWDOWN = 1.05
WORKER = """
import sys, time, numpy as np, modeweave as mw
from functools import cache
read = cache(mw.read)
@cache
def uniform():
    rng = np.random.default_rng(0)
    return mw.SparseTensor(rng.integers(0, 10**5, (10**6, 3)), rng.integers(1, 9, 10**6))
@cache
def dense():
    return np.random.default_rng(0).random((200, 200, 200))
def iteration(fit, x, rank, **options):
    ends = []
    def note(*_):
        ends.append(time.perf_counter())
        if len(ends) > 2 and ends[-1] - ends[0] > 0.15:
            raise StopIteration
    try:
        fit(x, rank, tol=0, progress=note, **options)
    except StopIteration:
        pass
    return np.median(np.diff(ends))
for line in sys.stdin:
    print(eval(line), flush=True)
"""
MODELS = {
    "non-negative": "mw.cp, {}, nonnegative=True",
    "Poisson": "mw.cp, {}, loss='poisson'",
    "completion": "mw.cp, {}, missing='unknown'",
    "Tucker": "mw.tucker, {}",
}


def cases(tensors: list[str]) -> Iterator[tuple[str, str]]:
    for name in tensors:
        x = f"read({str(datasets.tns_path(name, CACHE))!r})"
        for rank, dtype in ((16, "float64"), (32, "float64"), (16, "float32")):
            yield f"{Path(name).name}, rank {rank}, {dtype}", f"mw.cp, {x}, {rank}, dtype={dtype!r}"
    yield "dense", "mw.cp, dense(), 16"
    yield "dense, non-negative", "mw.cp, dense(), 16, nonnegative=True"
    yield "uniform", "mw.cp, uniform(), 16"
    routes = f"read({str(datasets.tns_path('routes', CACHE))!r}), 8"
    for name, x in {"routes": routes, "uniform": "uniform(), 16"}.items():
        yield from ((f"{name}, {model}", call.format(x)) for model, call in MODELS.items())


def ask(worker: subprocess.Popen[str], call: str) -> float:
    assert worker.stdin and worker.stdout
    time.sleep(0.02)  # The other worker's threads stop spinning.
    print(f"iteration({call})", file=worker.stdin, flush=True)
    return float(worker.stdout.readline())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="a Python that has the earlier modeweave")
    parser.add_argument(
        "--tensors", nargs="*", default=["flights3", "flights5", "trigrams", "skewed"]
    )
    parser.add_argument("--only", default="", help="a part of the names of the cases to run")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    print(cpu_name())
    worst = 0.0
    with ExitStack() as stack:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        earlier, ours = (
            stack.enter_context(subprocess.Popen([python, "-c", WORKER], **pipes))
            for python in (args.python, sys.executable)
        )
        for name, case in cases(args.tensors):
            for threads in (1, 2) if args.only in name else ():
                call = f"{case}, threads={threads}"
                pairs = [(ask(earlier, call), ask(ours, call)) for _ in range(args.rounds)]
                ratio = median(now / before for before, now in pairs)
                worst = max(worst, ratio)
                seconds = median(now for _, now in pairs)
                print(
                    f"{name:<36}{threads} threads {seconds:9.5f} s {ratio:5.2f} times", flush=True
                )
    return int(worst > MOST_SLOWDOWN)


if __name__ == "__main__":
    sys.exit(main())
