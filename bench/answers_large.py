"""Time to the right answer on real sparse tensors, beside ALTO and GenTen."""

import math
import re
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import contenders
import modeweave as mw
from contenders import Tensor

RANK = 16
Curve = list[tuple[float, float]]


def curve(x: mw.SparseTensor, stop_at: float = math.inf, **options: Any) -> Curve:
    """The seconds since the call, and the figure, after each iteration."""
    points: Curve = []

    def note(_: int, figure: float) -> None:
        points.append((time.perf_counter() - started, figure))
        if figure >= stop_at:
            raise StopIteration

    started = time.perf_counter()
    with suppress(StopIteration):
        mw.cp(x, RANK, progress=note, **options)
    return points


def seconds_to(target: float, points: Curve) -> float:
    return next((seconds for seconds, figure in points if figure >= target), math.inf)


def alto_apr(tensor: Tensor, alto: Path, seed: int, threads: int) -> list[float]:
    """The seconds of its main loop, and the log-likelihood that it ends at."""
    command = [alto, "-b", tensor.alto_bin, "-l", "apr", "-m", 30, "-r", RANK, "-x", seed + 1]
    output = contenders.output_of(command, threads)
    names = ("CP-APR main iteration time", "Final log-likelihood")
    return [float(re.findall(f"{name} *= (\\S+)", output)[-1]) for name in names]


def poisson(tensor: Tensor, alto: Path, seeds: int) -> list[dict[str, Any]]:
    """ALTO's time hardly depends on its seed, so it runs once on one thread. On a large tensor,
    where it takes minutes, it runs once on two as well."""
    runs, seconds = [], {1: alto_apr(tensor, alto, 0, 1)[0]}
    for seed in range(seeds):
        if seed == 0 or not tensor.large:
            seconds[2], target = alto_apr(tensor, alto, seed, 2)
        for threads in (1, 2):
            ours = curve(tensor.x, target, loss="poisson", seed=seed, threads=threads)
            theirs = [(seconds[threads], target)]
            runs.append({"threads": threads, "target": target, "ours": ours, "theirs": theirs})
    return runs


def genten(tensor: Tensor) -> list[float]:
    """The seconds and the log-likelihood of its stochastic GCP, on two threads."""
    command = [sys.executable, contenders.BENCH / "peers.py", "GCP", tensor.splatt_bin, RANK, 1]
    return [
        float(n)
        for n in re.findall(r"^GCP (.*)", contenders.output_of(command, 2), re.M)[-1].split()
    ]
