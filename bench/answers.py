"""Measures time to the right answer with default options, and redraws docs/time-to-answer.md."""

import argparse
import json
import math
import warnings
from pathlib import Path
from statistics import median
from typing import Any

import answers_dense
import answers_large
import datasets
import modeweave as mw
from answers_large import seconds_to
from contenders import Tensor
from markdown_tables import geometric_mean, markdown, number, replace_tables
from timing import cpu_name

ROOT = Path(__file__).resolve().parents[1]
CACHE = ROOT / "build/data"
PAGE = ROOT / "docs/time-to-answer.md"
RACES = {"poisson": "Poisson"}
SUITES = [*RACES, "genten", "traps", "gaps"]
Runs = list[dict[str, Any]]


def times_sooner(runs: Runs, threads: int) -> float:
    """The median over the seeds, where one that never gets there counts as zero."""
    return median(
        seconds_to(run["target"], run["theirs"]) / seconds_to(run["target"], run["ours"])
        for run in runs
        if run["threads"] == threads
    )


def race_table(suite: str, results: dict[str, Any], apart: list[str]) -> str:
    last = "GenTen: s; gap"
    rows = [[RACES[suite], "Runs that get there", "Times sooner, 1 thread", "2 threads", last]]
    for title, is_apart in (
        ("Geometric mean", False),
        ("Geometric mean, kept out of tuning", True),
    ):
        chosen = {n: runs for n, runs in results[suite].items() if (n in apart) == is_apart}
        for name, runs in chosen.items():
            reached = sum(math.isfinite(seconds_to(run["target"], run["ours"])) for run in runs)
            seconds, found = results.get("genten", {}).get(name, [math.nan] * 2)
            target = median(run["target"] for run in runs)
            gap = f"{number(seconds)}; {(found - target) / abs(target):+.1%}"
            note = "not run" if math.isnan(seconds) else gap
            ratios = [number(times_sooner(runs, threads)) for threads in (1, 2)]
            rows.append([name, f"{reached} of {len(runs)}", *ratios, note])
        if chosen:
            ratios = [
                [times_sooner(runs, threads) for runs in chosen.values()] for threads in (1, 2)
            ]
            means = [number(geometric_mean(r) if min(r) > 0 else math.nan) for r in ratios]
            rows.append([f"**{title}**", "", *means, ""])
    return markdown(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--tensors", nargs="*", default=["flights3", "flights5", "trigrams"], help="names or files")
    add("--apart", nargs="*", default=[], help="tensor files that nothing was tuned on")
    add("--alto", type=Path, help="the path of ALTO's cpd64")
    add("--amino-acids", type=Path, help="Tensor Toolbox's aminoacids.mat")
    add("--suites", nargs="*", choices=SUITES, default=SUITES)
    add("--seeds", type=int, default=5)
    add("--json", type=Path, default=ROOT / "build/answers.json", help="keeps the other results")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    CACHE.mkdir(parents=True, exist_ok=True)
    results = json.loads(args.json.read_text()) if args.json.exists() else {"apart": []}
    for name in [*args.tensors, *args.apart]:
        tensor = Tensor(datasets.tns_path(name, CACHE), CACHE)
        results["apart"] += [tensor.name] if name in args.apart else []
        for suite in (suite for suite in RACES if suite in args.suites and args.alto):
            print(f"{tensor.name}: {suite}", flush=True)
            runs = getattr(answers_large, suite)(tensor, args.alto, args.seeds)
            results.setdefault(suite, {})[tensor.name] = runs
        if "genten" in args.suites and not tensor.large:
            results.setdefault("genten", {})[tensor.name] = answers_large.genten(tensor)
        args.json.write_text(json.dumps(results))

    tables = {
        suite: race_table(suite, results, results["apart"]) for suite in RACES if suite in results
    }
    if "traps" in args.suites:
        tables["traps"] = answers_dense.traps(args.amino_acids)
    if "gaps" in args.suites:
        tables["gaps"] = answers_dense.gaps()
    tables["machine"] = f"Measured on {cpu_name()} ({mw._core.devices()[0][2]})."
    print(*tables.values(), sep="\n\n")
    replace_tables(PAGE, tables)


if __name__ == "__main__":
    main()
