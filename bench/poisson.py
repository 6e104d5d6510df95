"""Time to a Poisson model of real sparse tensors, beside ALTO and GenTen."""

import math
import re
import sys
import time
from argparse import Namespace
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import Any

import contenders
import datasets
import modeweave as mw
import numpy as np
import real_data
from contenders import Tensor
from datasets import CACHE
from markdown_tables import geometric_mean, markdown, number

RANK, SEEDS = 16, 5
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


def races(tensor: Tensor, alto: Path) -> tuple[np.ndarray, float]:
    """How many times sooner we pass ALTO's end, by seed and thread count; and its median end.

    ALTO's time hardly depends on its seed, so it runs once on one thread. On a large tensor,
    where it takes minutes, it runs once on two as well."""
    sooner, targets, seconds = np.zeros((SEEDS, 2)), [], {1: alto_apr(tensor, alto, 0, 1)[0]}
    for seed in range(SEEDS):
        if seed == 0 or not tensor.large:
            seconds[2], target = alto_apr(tensor, alto, seed, 2)
        for threads in (1, 2):
            ours = curve(tensor.x, target, loss="poisson", seed=seed, threads=threads)
            sooner[seed, threads - 1] = seconds[threads] / seconds_to(target, ours)
        targets.append(target)
    return sooner, median(targets)


def genten(tensor: Tensor) -> list[float]:
    """The seconds and the log-likelihood of its stochastic GCP, on two threads."""
    command = [sys.executable, contenders.BENCH / "peers.py", "GCP", tensor.splatt_bin, RANK, 1]
    return [
        float(n)
        for n in re.findall(r"^GCP (.*)", contenders.output_of(command, 2), re.M)[-1].split()
    ]


def poisson_race(args: Namespace) -> str:
    built = ["flights3", "flights5", "trigrams", str(args.data / "lastfm.tns.gz")]
    paths = [datasets.tns_path(name, CACHE) for name in built]
    metro, log = real_data.arrays(args.data)["Hangzhou"][0], real_data.connections(args.data)
    for name, x in {
        "darpa": mw.SparseTensor(log.iloc[:, :-1], log.y),
        "hangzhou": mw.SparseTensor(np.argwhere(metro), metro[metro != 0]),
    }.items():
        paths.append(CACHE / f"{name}.tns")
        mw.write(x, paths[-1])
    rows = [["Poisson CP", "Runs that get there", "Times sooner", "Two threads", "GenTen: s; gap"]]
    medians = []
    for tensor in (Tensor(path, CACHE) for path in paths):
        (sooner, target), note = races(tensor, contenders.peer(args, "alto")), "not run"
        if not tensor.large:
            seconds, found = genten(tensor)
            note = f"{number(seconds)}; {(found - target) / abs(target):+.1%}"
        medians.append(np.median(sooner, axis=0))
        reached = f"{np.count_nonzero(sooner)} of {sooner.size}"
        rows.append([tensor.name, reached, *map(number, medians[-1]), note])
    means = (geometric_mean(own) if min(own) > 0 else math.nan for own in np.transpose(medians))
    return markdown([*rows, ["**Geometric mean**", "", *map(number, means), ""]])
