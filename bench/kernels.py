"""Times the sparse kernels and their peers, in interleaved rounds."""

import time
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from typing import Any

import contenders as run
import datasets
from contenders import Tensor
from datasets import CACHE

TENSORS = ["flights3", "flights5", "purchases", "trigrams", "skewed"]
ROUNDS = 3
THREADS = (1, 2)
RANKS = (16, 32)
SECONDS_WORTH_REPEATING = 20
Samples = dict[str, list[float]]


def interleave(timers: dict[str, Callable[[], float]], rounds: int) -> Samples:
    samples: Samples = {name: [] for name in timers}
    for _ in range(rounds):
        for name, timer in list(timers.items()):
            started = time.perf_counter()
            samples[name].append(timer())
            if time.perf_counter() - started > SECONDS_WORTH_REPEATING:
                del timers[name]
    return samples


def rounds_for(tensor: Tensor) -> int:
    return ROUNDS if tensor.large else 2 * ROUNDS + 1


def iteration(tensor: Tensor, args: Namespace) -> Samples:
    timers = {}
    alto, splatt = run.peer(args, "alto"), run.peer(args, "splatt")
    flags = {t: run.best_splatt_flags(splatt, tensor, t) for t in THREADS}
    for rank in RANKS:
        for threads in THREADS:
            case = (tensor, rank, threads)
            here = {
                "ALTO": partial(run.alto_iteration, alto, *case),
                "modeweave": partial(run.modeweave_iteration, *case),
                "SPLATT": partial(run.splatt_iteration, splatt, *case, flags[threads]),
            }
            timers |= {f"{name}.r{rank}.t{threads}": timer for name, timer in here.items()}
    return interleave(timers, rounds_for(tensor))


def python_peers(tensor: Tensor, args: Namespace) -> Samples:
    """One round, as they take minutes. pyttb's MTTKRP is serial, so one run serves both counts."""
    samples = {}
    for rank in RANKS:
        pyttb = run.peer_iteration("pyttb", tensor, rank, max(THREADS))
        for threads in THREADS:
            times = {"pyttb": pyttb, "modeweave": run.modeweave_iteration(tensor, rank, threads)}
            times["pygenten"] = run.peer_iteration("pygenten", tensor, rank, threads)
            samples |= {f"{name}.r{rank}.t{threads}": [t] for name, t in times.items()}
    return samples


def cliffs(tensor: Tensor, args: Namespace) -> Samples:
    timers = {}
    for rank in (10, 16, 20, 32, 50, 64):
        for threads in THREADS:
            for dtype in ("float64", "float32") if rank in RANKS else ("float64",):
                timers[f"{dtype}.r{rank}.t{threads}"] = partial(
                    run.modeweave_iteration, tensor, rank, threads, dtype
                )
    return interleave(timers, rounds_for(tensor))


def native(suite: str, counts: tuple[int, ...], tensor: Tensor, args: Namespace) -> Samples:
    return {
        f"{name}.t{threads}": values
        for threads in counts
        for name, values in run.native(
            suite, tensor, threads, ROUNDS if tensor.large else 5 * ROUNDS
        ).items()
    }


def whole_runs(tensor: Tensor, args: Namespace) -> Samples:
    """From .tns to ten iterations: the trigrams against SPLATT, and skewed against a tenth."""
    samples: Samples = {}
    for _ in range(ROUNDS):
        for threads in THREADS:
            if tensor.name == "trigrams":
                other = {
                    "SPLATT": run.splatt_command(
                        run.peer(args, "splatt"), tensor.tns, 16, 10, threads
                    )
                }
            elif tensor.name == "skewed":
                other = {
                    "tenth": run.modeweave_command(
                        datasets.tns_path("skewed-tenth", CACHE), 16, 10, threads
                    )
                }
            else:
                return {}
            for name, command in {
                "modeweave": run.modeweave_command(tensor.tns, 16, 10, threads),
                **other,
            }.items():
                for measure, value in zip(
                    ("seconds", "bytes"), run.whole_run(command, threads), strict=True
                ):
                    samples.setdefault(f"{measure}.{name}.t{threads}", []).append(value)
    return samples


def sizes(tensor: Tensor, _: Namespace) -> Samples:
    index = tensor.x._tensor.index_bytes(0)
    return {name: [size] for name, size in {**index, "whole": tensor.x.nbytes}.items()}


SUITES = {
    "iteration": iteration,
    "cliffs": cliffs,
    "formats": partial(native, "formats", THREADS),
    "traversals": partial(native, "traversals", (1,)),
    "limits": partial(native, "limits", THREADS),
    "whole_runs": whole_runs,
    "sizes": sizes,
    "python_peers": python_peers,
}


def measure(suite: str, args: Namespace) -> dict[str, dict[str, Any]]:
    """For each tensor, its number of nonzeros and that suite's samples."""
    found = {}
    for name in [str(args.data / "lastfm.tns.gz"), *TENSORS]:
        tensor = Tensor(datasets.tns_path(name, CACHE), CACHE)
        found[tensor.name] = {"nnz": tensor.x.nnz, suite: SUITES[suite](tensor, args)}
    return found
