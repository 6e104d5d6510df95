"""Runs the comparisons in interleaved rounds, writes JSON, and redraws docs/performance.md."""

import argparse
import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import contenders as run
import datasets
import modeweave as mw
import report
from contenders import Tensor
from timing import cpu_name

ROOT = Path(__file__).resolve().parents[1]
CACHE = ROOT / "build/data"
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


def rounds_for(tensor: Tensor, args: argparse.Namespace) -> int:
    return args.rounds if tensor.large else 2 * args.rounds + 1


def iteration(tensor: Tensor, args: argparse.Namespace) -> Samples:
    timers = {}
    flags = {t: args.splatt and run.best_splatt_flags(args.splatt, tensor, t) for t in THREADS}
    print("SPLATT's best flags:", flags, flush=True)
    for rank in RANKS:
        for threads in THREADS:
            case = (tensor, rank, threads)
            here = {
                "ALTO": args.alto and partial(run.alto_iteration, args.alto, *case),
                "modeweave": partial(run.modeweave_iteration, *case),
                "SPLATT": args.splatt
                and partial(run.splatt_iteration, args.splatt, *case, flags[threads]),
            }
            timers |= {f"{name}.r{rank}.t{threads}": timer for name, timer in here.items() if timer}
    return interleave(timers, rounds_for(tensor, args))


def python_peers(tensor: Tensor, args: argparse.Namespace) -> Samples:
    """One round, as they take minutes. pyttb's MTTKRP is serial, so one run serves both counts."""
    samples = {}
    for rank in RANKS:
        pyttb = run.peer_iteration("pyttb", tensor, rank, max(THREADS))
        for threads in THREADS:
            times = {"pyttb": pyttb, "modeweave": run.modeweave_iteration(tensor, rank, threads)}
            times["pygenten"] = run.peer_iteration("pygenten", tensor, rank, threads)
            samples |= {f"{name}.r{rank}.t{threads}": [t] for name, t in times.items()}
    return samples


def cliffs(tensor: Tensor, args: argparse.Namespace) -> Samples:
    timers = {}
    for rank in (10, 16, 20, 32, 50, 64):
        for threads in THREADS:
            for dtype in ("float64", "float32") if rank in RANKS else ("float64",):
                timers[f"{dtype}.r{rank}.t{threads}"] = partial(
                    run.modeweave_iteration, tensor, rank, threads, dtype
                )
    return interleave(timers, rounds_for(tensor, args))


def native(
    suite: str, counts: tuple[int, ...], tensor: Tensor, args: argparse.Namespace
) -> Samples:
    return {
        f"{name}.t{threads}": values
        for threads in counts
        for name, values in run.native(
            suite, tensor, threads, args.rounds if tensor.large else 5 * args.rounds
        ).items()
    }


def whole_runs(tensor: Tensor, args: argparse.Namespace) -> Samples:
    """From .tns to ten iterations: the trigrams against SPLATT, and skewed against a tenth."""
    samples: Samples = {}
    for _ in range(args.rounds):
        for threads in THREADS:
            if tensor.name == "trigrams" and args.splatt:
                other = {"SPLATT": run.splatt_command(args.splatt, tensor.tns, 16, 10, threads)}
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


def sizes(tensor: Tensor, _: argparse.Namespace) -> Samples:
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("files", nargs="*", help="more .tns or .tns.gz files")
    add("--alto", type=Path, help="the path of ALTO's cpd64")
    add("--splatt", type=Path, help="the path of SPLATT's splatt")
    add("--tensors", nargs="*", default=["flights3", "flights5", "purchases", "trigrams", "skewed"])
    add(
        "--suites",
        nargs="*",
        choices=SUITES,
        help="redo just these, and keep the JSON's other results",
    )
    add("--rounds", type=int, default=3)
    add("--json", type=Path, default=ROOT / "build/bench.json")
    add("--page", type=Path, default=ROOT / "docs/performance.md")
    args = parser.parse_args()

    keep = args.suites is not None and args.json.exists()
    results: dict[str, Any] = json.loads(args.json.read_text()) if keep else {"tensors": {}}
    results["cpu"] = cpu_name()
    results["kernels"] = mw._core.devices()[0][2]
    CACHE.mkdir(parents=True, exist_ok=True)
    suites = SUITES if args.suites is None else args.suites
    for name in [*args.files, *args.tensors] if suites else []:
        tensor = Tensor(datasets.tns_path(name, CACHE), CACHE)
        found = results["tensors"].setdefault(tensor.name, {})
        found |= {"shape": tensor.x.shape, "nnz": tensor.x.nnz, "large": tensor.large}
        for suite in suites:
            print(f"{tensor.name}: {suite}", flush=True)
            found[suite] = SUITES[suite](tensor, args)
            args.json.write_text(json.dumps(results, indent=1))
    report.redraw(results, args.page)


if __name__ == "__main__":
    main()
